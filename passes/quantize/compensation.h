#pragma once

#include <vector>

#include "absl/status/status.h"
#include "passes/quantize/weights.h"
#include "toolkit/pass/calibration.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

enum class Compensation {
  // Each weight for its own errors, on the float model's inputs. The results can be mixed freely,
  // so `weights` may hold several formats of one.
  kEachAlone,
  // Also for the errors of all weights before it, which takes a second sweep over the samples.
  kInSequence,
};

// Rounds again, in running order, the studied weights that have a scheme and
// whose inputs the samples show (see compensated_rounding.h). The others stay as they are.
absl::Status Compensate(const Model& model, const std::vector<Weight*>& weights, Compensation how,
                        SampleRange samples, PassContext& context);

}  // namespace onnxmill::internal
