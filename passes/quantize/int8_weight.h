#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/options.h"
#include "passes/quantize/weights.h"
#include "toolkit/rewrite/patch.h"

// Weights in int8, with a scale for each channel. A weight whose uses disagree about the channels'
// axis has one scale for all.
namespace onnxmill::internal {

// Reads each weight once, and fills in `quantized`, or else `refusal`.
absl::Status FindChannelScales(const std::vector<Weight*>& weights, Int8Range range,
                               Resources& resources);

// One for each channel, or one in all.
absl::StatusOr<std::vector<float>> ChannelScales(const Weight& weight);
void SetChannelScales(Weight& weight, const std::vector<float>& scales, Int8Range range);

// The codes as the use reads them: [K, N] for a product, [entries, width] for a lookup, and a
// filter in its own shape.
Ref AddCodes(Patch& patch, const Weight& weight, const WeightUse& use);
// A vector, or a scalar.
Tensor ScalesOperand(const Weight& weight);
Ref AddScales(Patch& patch, const Weight& weight);

}  // namespace onnxmill::internal
