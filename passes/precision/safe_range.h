#pragma once

#include "passes/precision/flow.h"

namespace onnxmill::internal::precision {

// The magnitudes in which a half type computes safely.
struct SafeRange {
  explicit SafeRange(DataType half)
      : smallest(half == DataType::kFloat16 ? 0x1p-14 : 0x1p-126),
        largest(half == DataType::kFloat16 ? 0x1p14 : 0x1p126) {}

  bool Exceeds(double magnitude) const { return magnitude > largest; }
  bool IsExtreme(double magnitude) const {
    return Exceeds(magnitude) || (magnitude > 0 && magnitude < smallest);
  }

  // The smallest normal number.
  double smallest;
  // A quarter of the largest number, which leaves room for a few sums and for unseen inputs.
  double largest;
};

// Notes that `use` reads a value that is out of range. A fused attention may take its mask clamped.
// Any other step is kept.
inline void KeepReader(Flow& flow, Step& step, const Use& use, Reason reason) {
  if (IsAttentionMask(use) && flow.clamps_masks) {
    flow.extreme_masks.insert(use.node->input(use.index));
  } else {
    step.Keep(reason);
  }
}

}  // namespace onnxmill::internal::precision
