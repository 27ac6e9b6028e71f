#pragma once

#include <vector>

#include "passes/fusion/fusion.h"

namespace onnxmill::internal {

// `size` elements of the last axis of `base`, from `start`, `step` apart.
struct AxisPiece {
  Value* base = nullptr;
  int64_t start = 0;
  int64_t step = 1;
  int64_t size = 0;

  bool operator==(const AxisPiece&) const = default;
};

// Pairs (a, b) along the last axis turned into (a cos - b sin, b cos + a sin). The a's are the
// first half of the rotated elements or, if interleaved, every other one.
struct Rotary {
  // The rotated elements, and any after them that pass through.
  AxisPiece input;
  int64_t rotated = 0;
  bool interleaved = false;
  Value* cos = nullptr;
  Value* sin = nullptr;
  // Whether the tables have each entry twice: once for a and once for b.
  bool doubled = false;
  Value* result = nullptr;
};

// Rooted at the Concat that joins the two members of the pairs.
Refusal MatchRotary(const Node& concat, FusionContext& context, Rotary& rotary);

}  // namespace onnxmill::internal
