#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/target.h"

namespace onnxmill::internal {

// The target of a runtime that has all of standard ONNX and no faults. Every other starts from it.
Target StandardTarget(std::string name, std::string runtime);

// The nodes, at any depth and in functions, for which `reason_for` says anything. It is not asked
// about calls of the model's own functions.
std::vector<Obstacle> ListObstacles(const Model& model,
                                    absl::FunctionRef<std::string(const Node&)> reason_for);

}  // namespace onnxmill::internal
