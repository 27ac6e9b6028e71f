#pragma once

#include <vector>

#include "passes/quantize/weights.h"

namespace onnxmill::internal {

// Those of `weights` whose inputs, by the shape of the graph, are likely to hold values thousands
// of times larger than the rest. Under one scale for a whole input, the rest would round to zero.
//
// That is every product of a language model, which keeps such values at its first token: a model
// whose last product has the shape of a table that it looks up. In any other model it is a product
// after a gate, which multiplies the results of two others.
std::vector<Weight*> FindWeightsWithOutliers(const Model& model,
                                             const std::vector<Weight*>& weights);

}  // namespace onnxmill::internal
