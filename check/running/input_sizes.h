#pragma once

#include <map>
#include <string>
#include <vector>

#include "toolkit/ir/model.h"
#include "toolkit/pass/runtime.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

using DimsByInput = std::map<std::string, Dims>;

DimsByInput SizesOf(const std::vector<NamedTensor>& inputs);

// Makes `shapes` describe a run of `model` on inputs of these sizes, so that most dimensions come
// out as numbers. An input of unknown rank stays unknown.
void AssumeInputSizes(const Model& model, const DimsByInput& sizes, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
