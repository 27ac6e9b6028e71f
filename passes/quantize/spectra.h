#pragma once

#include <vector>

#include "passes/quantize/weights.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Refuses the weights of an audio front end, log(filters * (basis * signal)^2). The bins of a
// spectrum span many decades, and the logarithm makes the quiet ones count as much as the loud
// ones. On a grid of 256 steps they are all 0.
//
// Filters are a product that reads squares, magnitudes or an input of the model, and whose result
// reaches a Log. A basis is a product whose squares or magnitudes reach filters or a Log. Only
// moves, sums, bounds and constant factors may lie between, so no norm or activation does.
void RefuseSpectralWeights(const Model& model, std::vector<Weight>& weights);

}  // namespace onnxmill::internal
