#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Takes `nodes` from the model's opset to `target`, one version at a time, and leaves the model at
// `target`. The facts of whatever else they read must be in `shapes` already. Needs IR version 4.
// Returns the number of adaptations.
absl::StatusOr<int64_t> ConvertNodes(Model& model, std::vector<Node*> nodes, int64_t target,
                                     ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
