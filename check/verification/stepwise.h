#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "check/samples/sample.h"
#include "check/verification/limits.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

struct StepLimits {
  Limits plain;
  // For a step in which either model has a quantized weight or activation. The step's own format
  // may allow less.
  Limits quantized;
};

struct StepVerdict {
  // To the first step that is wrong, or why the steps could not be run. Empty if all agree.
  std::string objection;
  bool could_run = true;
};

// Compares two models without letting an error travel. The candidate is cut at every float tensor
// that has the same name in both, and each of its steps starts from the reference's values. In
//
//   phase = CumSum(LayerNormalization(x))   y = Sin(phase)
//
// a last bit of the norm can change y entirely, yet each of the three steps is right to rounding.
absl::StatusOr<StepVerdict> CompareStepwise(const Model& reference, const Model& candidate,
                                            const Sample& sample, const StepLimits& limits,
                                            bool for_gpu, OnnxRuntime& runtime);

}  // namespace onnxmill::internal
