#pragma once

#include "passes/quantize/weights.h"

namespace onnxmill::internal {

struct SmoothingStrength {
  // As a multiple of the median channel. Less does not repay the extra Mul.
  double least_outlier;
  // At 1 the weights would take on all the unevenness, though its size is only an estimate.
  double share_moved;
};
inline constexpr SmoothingStrength kForChannels = {2, 0.75};

// Channels of an input share a scale, so a few large ones leave the others only a few codes. Where
// a normalization shows which are large, this sets `weight.smoothing` to even them out.
void Smooth(Weight& weight, SmoothingStrength strength);

}  // namespace onnxmill::internal
