#pragma once

#include <optional>
#include <string>

#include "check/options.h"
#include "check/samples/sample.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// In seconds. Absent for a model that does not run.
struct Latencies {
  std::optional<double> before;
  std::optional<double> after;
  std::string sample;  // Its label.
};

// The median time that each file takes, at ONNX Runtime's default settings, on the first sample
// that verification would use. One model is in memory at a time.
Latencies MeasureLatencies(const std::string& before, const std::string& after,
                           const VerifyOptions& options, OnnxRuntime& runtime);
Latencies MeasureLatencies(const Model& before, const Model& after, const VerifyOptions& options,
                           OnnxRuntime& runtime);

// That sample. It suits `like` too, as far as that takes the same inputs.
absl::StatusOr<Sample> SampleForTiming(const Model& model, const Model& like,
                                       const VerifyOptions& options, OnnxRuntime& runtime);

}  // namespace onnxmill::internal
