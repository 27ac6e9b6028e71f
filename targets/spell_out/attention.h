#pragma once

#include "targets/spell_out/spellings.h"

// The parts of every attention. B is the batch, N the heads, S the queries, T the keys, and h the
// size of a head.
namespace onnxmill::internal::spell_out {

// softmax(cap(scale Q K') + bias) V.
struct PlainAttention {
  Ref queries;  // [B, N, S, h]
  Ref keys;     // [B, key heads, T, h]
  Ref values;
  Ref bias;  // Broadcasts to [B, N, S, T]. May be null.
  int64_t heads;
  int64_t key_heads;
  int64_t head_size;
  DataType type;
};

// Takes `scale` and `softcap` from the node. Returns [B, N, S, h].
Ref AddAttention(Speller& it, const PlainAttention& attention);

// From [B, S, N h] to [B, N, S, h], and back. The width may be unknown.
Ref SplitHeads(Speller& it, Ref merged, int64_t heads, std::optional<int64_t> width);
Ref MergeHeads(Speller& it, Ref split, std::optional<int64_t> width);

// Appends to a cache, if there is one.
Ref AddToCache(Speller& it, Ref past, Ref fresh);

// FiniteFloor where `is_hidden`, and else 0.
Ref AddHidingBias(Speller& it, Ref is_hidden, DataType type);
// The sum of two biases, of which either may be null.
Ref AddBiases(Speller& it, Ref a, Ref b);
// [S, T]: each query sees the cached keys, and the new ones up to its own place.
Ref AddCausalBias(Speller& it, const PlainAttention& attention, Ref past);

Rewrite SpellGroupQueryAttention(Speller& it);

}  // namespace onnxmill::internal::spell_out
