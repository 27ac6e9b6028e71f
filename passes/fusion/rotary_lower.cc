// Lowers a rotary embedding. Where its input is a projection split into heads, the operator takes
// the projection, so that attention after it needs no transposes either.

#include "passes/fusion/algebra.h"
#include "passes/fusion/heads.h"
#include "passes/fusion/rotary_match.h"
#include "passes/fusion/support.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

struct Axes {
  int heads;
  int positions;
};

// The heads lie along the axis, second or third of four, over which both tables broadcast.
std::optional<Axes> FindAxes(const Rotary& rotary, const Shape& shape, MatchContext& context) {
  const auto& cos = context.facts(rotary.cos).shape;
  const auto& sin = context.facts(rotary.sin).shape;
  if (shape.size() != 4 || Enlarges(*cos, shape) || Enlarges(*sin, shape)) return std::nullopt;
  const Shape tables = Broadcast(Broadcast(Shape(4, 1), *cos), *sin);
  for (const int axis : {1, 2}) {
    if (tables[axis] == 1 && shape[axis].constant() > 0) return Axes{axis, 3 - axis};
  }
  return std::nullopt;
}

// [B, S, rotated / 2].
Ref AddTable(Value* table, const Rotary& rotary, const Shape& input, Axes axes, Builder& builder) {
  const Shape& from = *builder.context.facts(table).shape;
  const Shape padded = Broadcast(Shape(4, 1), from);
  Shape shape = {padded[0], padded[axes.positions], from.back()};
  Ref result = builder.Reshape(table, from, shape);
  if (rotary.doubled) {
    const int64_t step = rotary.interleaved ? 2 : 1;
    const int64_t half = rotary.rotated / 2;
    result =
        AddSlice(builder.patch, builder.context.opset, result, {0}, {half * step}, {2}, {step});
    shape.back() = half;
  }
  return builder.Expand(result, shape, {input[0], input[axes.positions], 1});
}

Ref AddOperator(const Rotary& rotary, Ref input, const Shape& shape, Axes axes,
                RotaryLowering lower, Builder& builder) {
  const Ref cos = AddTable(rotary.cos, rotary, shape, axes, builder);
  const Ref sin = AddTable(rotary.sin, rotary, shape, axes, builder);
  std::vector<Attribute> attributes = {{"num_heads", *shape[axes.heads].constant()},
                                       {"rotary_embedding_dim", rotary.rotated}};
  if (rotary.interleaved) attributes.emplace_back("interleaved", 1);
  return lower({input,
                cos,
                sin,
                {shape[0], shape[axes.positions]},
                rotary.rotated / 2,
                std::move(attributes)},
               builder);
}

Rewrite FuseRotary(const Node& concat, FusionContext& context) {
  Rotary rotary;
  if (auto refusal = MatchRotary(concat, context, rotary)) return *refusal;
  const auto& [base, start, step, width] = rotary.input;
  if (auto refusal = CheckType(base, context)) return *refusal;
  Shape shape = *context.facts(base).shape;
  const bool is_whole = std::exchange(shape.back(), width) == width;
  const auto axes = FindAxes(rotary, shape, context);
  if (!axes || width % 2 != 0 || context.facts(rotary.result).rank() != 4)
    return Decline("the input is not split into heads that share the tables");
  const RotaryLowering lower = context.support.ChooseRotary(context);
  if (!lower) return Decline("RotaryEmbedding needs opset 23");
  if (context.opset < since::kRange) return Decline("building its tables needs opset 11");

  const int64_t count = *shape[axes->heads].constant();
  auto heads = is_whole && axes->heads == 1 ? FindHeads(base, {{shape[0], count}, count}, context)
                                            : std::nullopt;
  if (heads && (heads->layout != Layout::kMerged || heads->count != count)) heads.reset();
  Builder builder(concat, context);
  if (heads) {
    builder.ReadSizesFrom({}, {heads->source});
    for (const Value* value : heads->passed) builder.RedirectShapes(*value);
  }
  builder.ReadSizesFrom({rotary.cos}, {heads ? heads->source : base});
  const auto rotate = [&](Ref input) {
    return AddOperator(rotary, input, shape, *axes, lower, builder);
  };
  if (heads) {
    ReplaceHeads(rotary.result, shape, count,
                 rotate(AddHeads(*heads, Layout::kMerged, count, builder)), Layout::kMerged,
                 builder);
    return std::move(builder).Finish();
  }
  const Ref input =
      is_whole ? base : AddSlice(builder.patch, context.opset, base, {start}, {start + width}, {3});
  const Shape merged = axes->heads == 1 ? shape : Shape{shape[0], shape[1], count * width};
  builder.patch.Replace(
      rotary.result, builder.Reshape(rotate(builder.Reshape(input, shape, merged)), merged, shape));
  return std::move(builder).Finish();
}

}  // namespace

Fusion RotaryFusion() { return {{"Concat"}, FuseRotary}; }

}  // namespace onnxmill::internal
