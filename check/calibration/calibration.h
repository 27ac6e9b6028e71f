#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/onnx_runtime.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// Calibration on the samples at `path` (see SampleFiles). Checks that the first one can be read.
absl::StatusOr<std::unique_ptr<Calibration>> OpenCalibration(const std::string& path,
                                                             const Model& model,
                                                             OnnxRuntime& runtime);

}  // namespace onnxmill::internal
