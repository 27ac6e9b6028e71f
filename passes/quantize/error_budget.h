#pragma once

#include <vector>

#include "absl/status/status.h"
#include "passes/quantize/method.h"

namespace onnxmill::internal {

// For --max-error: widens as few of the studied `weights` as it can find, so that the outputs on
// the calibration data stay within the bound once the later passes have run. They go from 4 bits to
// 8 where that is enough, and else from 8 bits to float, by a refusal. It is a CheckFailure if not
// even one weight can be quantized.
//
// Each trial runs a clone of the model on all samples. There is one for each weight by itself,
// which ranks them; a bisection for how many of the worst to widen; and one for each of those,
// which gives back any that the bound turns out not to need.
absl::Status MeetErrorBudget(const Method& method, const QuantizeRequest& request,
                             const Model& model, const std::vector<Weight*>& weights,
                             PassContext& context);

}  // namespace onnxmill::internal
