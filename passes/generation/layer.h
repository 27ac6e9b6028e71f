#pragma once

#include <optional>

#include "passes/fusion/heads.h"
#include "passes/generation/support.h"

namespace onnxmill::internal {

// Queries and new keys before the same rotary embedding turns them both.
struct Rotation {
  Heads queries;
  Heads keys;
  Value* cos;  // [B, S, pairs]
  Value* sin;
  bool is_interleaved;
};

// A standard Attention node whose keys and values go from inputs of the model to its outputs. The
// node joins them with the new ones itself, or else a Concat before it does.
struct Layer {
  CachedAttention attention;  // But for its window.
  Heads queries;
  Heads keys;  // The new ones.
  Heads values;
  Value* past_keys = nullptr;
  Value* past_values = nullptr;
  Value* present_keys = nullptr;
  Value* present_values = nullptr;
  std::optional<Rotation> rotation;
};

Refusal MatchLayer(const Node& node, MatchContext& context, Layer& layer);

// Replaces the node with the target's operator. `operands` has the lengths, and the rotary tables
// if that is to rotate.
Rewrite LowerLayer(const Node& node, const Layer& layer, CachedOperands operands,
                   const GenerationSupport& support, Builder builder);

}  // namespace onnxmill::internal
