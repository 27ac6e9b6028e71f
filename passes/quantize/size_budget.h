#pragma once

#include <vector>

#include "absl/status/status.h"
#include "passes/quantize/method.h"

namespace onnxmill::internal {

// For --max-size, before anything changes: refuses all `weights` if the model fits as it is.
absl::Status KeepInFloatIfAllFits(const Method& method, const QuantizeRequest& request,
                                  const Model& model, const std::vector<Weight*>& weights,
                                  PassContext& context);

// For --max-size: gives each of the studied `weights` the format, or the refusal, under which the
// saved model fits with the least loss. It is a CheckFailure if the narrowest formats don't fit.
//
// A weight's loss is measured in one format (see sensitivity.h), and taken to follow its squared
// error in the others. Without samples, the squared relative error is the loss. Every weight starts
// in its smallest format, and each further byte goes where it removes the most loss.
absl::Status MeetSizeBudget(const Method& method, const QuantizeRequest& request,
                            const Model& model, const std::vector<Weight*>& weights,
                            PassContext& context);

}  // namespace onnxmill::internal
