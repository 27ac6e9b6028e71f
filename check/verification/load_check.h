#pragma once

#include <string>

#include "absl/status/status.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

struct LoadCheck {
  // A refusal or a crash is a ModelError; a want of memory or of disk space is ResourceExhausted.
  absl::Status status;
  size_t pieces = 1;
};

// Loads the model at ONNX Runtime's default settings, which copy the weights and run rewrites that
// may fail. If `path` is an .onnx file, ONNX Runtime reads that. A model that would take more than
// --run-memory is loaded piece by piece, and its file is only read, if that alone fits. So is one
// of very many nodes, whose file is not read.
LoadCheck CheckLoadsAsDeployed(const Model& model, const std::string& path, OnnxRuntime& runtime);

}  // namespace onnxmill::internal
