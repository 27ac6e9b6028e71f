#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/fusion/support.h"

namespace onnxmill::internal {

// Causal attention that writes the new keys and values into its cache.
struct CachedAttention {
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_size = 0;
  float scale = 1;
  float softcap = 0;
  // The most keys that a query sees, its own included.
  std::optional<int64_t> window;
  // Whether the rotary embedding pairs neighbours, and not halves.
  bool is_interleaved = false;
  int64_t rotated_pairs = 0;  // Of each head, if the operator is given the tables.
  DataType type = DataType::kFloat;
};

struct CachedOperands {
  // [B, S, N h]. Without keys and values, `queries` holds all three side by side.
  Ref queries;
  Ref keys;
  Ref values;
  // [B, N, capacity, h]. Each row is filled from the front.
  Ref past_keys;
  Ref past_values;
  Ref last_positions;  // int32 [B]: of each row's last token, new ones included.
  Ref total_length;    // An int32 scalar: the width of the mask.
  Ref mask;            // Integers, [B, T].
  Ref tokens;          // The new ones, [B, S].
  // [positions, pairs], if the operator is to rotate the queries and the new keys.
  Ref cos;
  Ref sin;
};

// What a target offers for --for-generation.
class GenerationSupport {
 public:
  virtual ~GenerationSupport() = default;

  // Takes the place of the target's own. It must choose the standard Attention and RotaryEmbedding,
  // from which the passes of this folder go on.
  virtual const FusionSupport& fusion() const = 0;
  // See the function of this name in decoder.h.
  virtual bool TakesAnyPadding() const { return false; }
  // Why the operator can't serve, or nothing.
  virtual std::string Refuse(const CachedAttention& attention) const = 0;
  // Whether it can rotate that many pairs of each head itself.
  virtual bool Rotates(const CachedAttention& attention, int64_t pairs) const = 0;
  // Returns the result, [B, S, N h], and the two caches.
  virtual std::vector<Ref> Add(const CachedAttention& attention, const CachedOperands& operands,
                               Patch& patch) const = 0;
};

}  // namespace onnxmill::internal
