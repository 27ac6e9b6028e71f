#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/samples/sample.h"
#include "runtime/onnx_runtime.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// Reads the samples, and runs nothing yet. `names` are those of the values to take, and may repeat.
absl::StatusOr<std::unique_ptr<Sweep>> StartPiecewiseSweep(const Model& model,
                                                           std::vector<std::string> names,
                                                           const SampleFiles& files,
                                                           SampleRange samples,
                                                           OnnxRuntime& runtime);

}  // namespace onnxmill::internal
