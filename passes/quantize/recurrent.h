#pragma once

#include <vector>

#include "absl/status/status.h"
#include "passes/quantize/options.h"
#include "passes/quantize/support.h"

// The two weights of a recurrent layer that a target runs in int8. Each is [directions, gates, K],
// and has a scale for each gate's row.
namespace onnxmill::internal {

// Whether only such layers read the weight.
bool IsOfInt8Recurrences(const Weight& weight, const QuantizeSupport& support);

// Reads the weight once, and fills in `format` and `quantized`, or else `refusal`.
absl::Status StudyRecurrent(Weight& weight, Int8Range range, Resources& resources);

// A layer needs both its weights in int8. Where it has one, that is only stored so.
absl::Status LowerRecurrent(const std::vector<Weight*>& weights, const QuantizeSupport& support,
                            Model& model);

}  // namespace onnxmill::internal
