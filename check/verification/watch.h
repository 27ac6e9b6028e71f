#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/samples/sample.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// Runs `model` on `sample`, and returns what the values of these names held, on disk if that is
// much. An entry is empty where a probe does not reach.
absl::StatusOr<Outputs> Watch(const Model& model, const std::vector<std::string>& names,
                              const Sample& sample, bool for_gpu, OnnxRuntime& runtime);

}  // namespace onnxmill::internal
