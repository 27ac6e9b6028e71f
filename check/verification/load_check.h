#pragma once

#include <string>

#include "absl/status/status.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// Loads the model at ONNX Runtime's default settings, which take as much memory as the weights and
// run rewrites that may crash. If `path` is an .onnx file, ONNX Runtime reads that. A refusal or a
// crash is a ModelError; a want of memory or of disk space is ResourceExhausted.
absl::Status CheckLoadsAsDeployed(const Model& model, const std::string& path,
                                  OnnxRuntime& runtime);

}  // namespace onnxmill::internal
