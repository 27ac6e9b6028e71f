#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/builder.h"

namespace onnxmill::internal {

// The order of the batch B, the heads N, the positions L and a head's elements h.
enum class Layout {
  kMerged,      // [B, L, N h]
  kSplit,       // [B, N, L, h]
  kTransposed,  // [B, N, h, L]
};

// Queries, keys or values, traced back to before they were split, repeated, transposed or scaled.
// For the keys of 12 heads of 64 elements, in 4 groups:
//
//   k [B, S, 256] -> Reshape [B, S, 4, 64] -> Transpose [B, 4, S, 64] -> Expand and Reshape
//   [B, 12, S, 64] -> Transpose [B, 12, 64, S] -> the product with the queries
//
// the source is k, the layout kMerged, the batch B, the count 4, the length S and the size 64.
struct Heads {
  // Its elements lie in the layout's order, though its shape may differ: for kMerged it may be
  // [B S, 256] or [B, S, 4, 64] as well.
  Value* source = nullptr;
  Layout layout = Layout::kSplit;
  Dim batch;
  // Of distinct heads. Each may stand for several in a row.
  int64_t count = 0;
  Dim length;
  int64_t size = 0;
  double scale = 1;
  // The values from the operand back to the source, without that.
  std::vector<Value*> passed;

  Shape ShapeIn(Layout wanted) const;
};

// The shape of an operand that is not empty, which may be sharper than the inferred one.
std::optional<Shape> ShapeOfOperand(Value* operand, MatchContext& context);

// How a batched product reads an operand.
struct HeadsQuery {
  // The axes before the last two, to which the operand's broadcast.
  Shape leading;
  // The heads among them, which vary faster than the batch.
  int64_t count;
  // Whether the positions are along the last axis.
  bool transposed = false;
  bool takes_scale = false;
};

// Gives nothing if the head size is not fixed, or if the operand is shared by the batch.
std::optional<Heads> FindHeads(Value* operand, const HeadsQuery& query, MatchContext& context);

// The number of heads in a product whose operand has one axis for batch and heads, by the width
// of what that was split from. Any divisor of the axis gives the same result.
int64_t CountFoldedHeads(Value* operand, MatchContext& context);

// The heads, unscaled, merged or split, and each repeated to make up `count`.
Ref AddHeads(const Heads& heads, Layout layout, int64_t count, Builder& builder);

// Replaces `value`, split heads of `shape` under any leading axes, with `result`, which has them in
// `layout`. The nodes after it that only bring them into that layout go too.
void ReplaceHeads(Value* value, const Shape& shape, int64_t count, Ref result, Layout layout,
                  Builder& builder);

}  // namespace onnxmill::internal
