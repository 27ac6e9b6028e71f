#pragma once

#include "passes/quantize/weights.h"

namespace onnxmill::internal {

// All channels of an input share one scale, so a few large ones leave the others only a few codes.
// Where a normalization shows which are large, this sets `weight.smoothing` to even them out.
void Smooth(Weight& weight);

}  // namespace onnxmill::internal
