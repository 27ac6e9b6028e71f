#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/heads.h"

// The one form in which attention is recognized, whatever the exporter and the target:
//
//   softmax(cap(scale Q K') + mask) V
namespace onnxmill::internal {

// A score this far below the others gets a weight of exactly 0.
inline constexpr double kHidingScore = -1e4;

// Hides a score, with room for it to be added and scaled without overflow.
inline double FiniteFloor(DataType type) { return type == DataType::kFloat16 ? -3e4 : -1e30; }

// One thing that is done to the scores to hide or to bias them.
struct MaskTerm {
  enum class Kind {
    kAdd,        // Adds value * number.
    kKeepWhere,  // Sets them to `number` where the value is false.
    kHideWhere,  // Sets them to `number` where it is true.
  };

  Kind kind;
  Value* value;
  double number;
  // The scores' axes before their last two, at the place where the term is applied.
  Shape leading;
};

// Keys or values that are the concatenation of earlier and new ones.
struct Cache {
  Value* past;
  Heads fresh;
};

// A value with the shape that it has if no mask is larger than the scores.
struct ShapedValue {
  Value* value = nullptr;
  Shape shape;
};

struct Attention {
  int64_t heads = 0;
  Heads query;
  Heads key;
  Heads value;
  // Both or neither. Nothing but this block and the graph's outputs needs the concatenations.
  std::optional<Cache> key_cache;
  std::optional<Cache> value_cache;

  double scale = 1;
  double softcap = 0;
  std::vector<MaskTerm> mask;
  // Whether a row whose scores are all minus infinity gives a finite result.
  bool survives_empty_rows = false;

  // From the product of queries and keys to the weights.
  std::vector<ShapedValue> scores;
  // The product with the values.
  ShapedValue result;
};

Refusal MatchAttention(const Node& softmax, FusionContext& context, Attention& attention);

// The strongest claim that is proven of a mask.
struct MaskForm {
  enum class Kind {
    kNone,
    kCausal,   // Each query sees the keys up to its own place, counted from the end.
    kPadding,  // Each sequence hides the same keys from all its queries.
    kBias,
  };

  Kind kind;
  // Without those that do nothing.
  std::vector<MaskTerm> terms;
  // For kPadding, what is added to a hidden score.
  double hidden_score = 0;
  // Whether no term brings in minus infinity.
  bool is_finite = true;
};

MaskForm ClassifyMask(const Attention& attention, MatchContext& context);
// [B or 1, N or 1, S, T], in the type of the queries.
Ref AddAttentionBias(const Attention& attention, const MaskForm& form, Builder& builder);
// For kPadding: int32 [B, T], with 1 for a key that is seen.
Ref AddKeyMask(const Attention& attention, const MaskForm& form, Builder& builder);
// Whether the bias may differ between heads.
bool VariesByHead(const Attention& attention, const MaskForm& form, MatchContext& context);

}  // namespace onnxmill::internal
