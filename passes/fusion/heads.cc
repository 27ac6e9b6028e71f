#include "passes/fusion/heads.h"

#include <algorithm>

#include "passes/fusion/algebra.h"
#include "passes/fusion/view.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kMaxHeadSteps = 12;
// Turns [B, L, N, h] into [B, N, L, h], and back.
Dims SwapHeadsAndPositions() { return {0, 2, 1, 3}; }

// `operand`, then what it was rearranged or scaled from, and so on.
std::vector<Value*> TraceBack(Value* operand, bool takes_scale) {
  std::vector<Value*> trail = {operand};
  while (trail.size() < kMaxHeadSteps && trail.back()->producer()) {
    const Node* node = trail.back()->producer();
    if (const auto scaling = takes_scale ? ScalingOf(node) : std::nullopt;
        scaling && scaling->number > 0) {
      trail.push_back(scaling->operand);
    } else if (OnlyMovesElements(*node)) {
      trail.push_back(node->input(0));
    } else {
      break;
    }
  }
  return trail;
}

// How the first of `trail` is read from the last.
std::optional<View> ViewOf(std::span<Value* const> trail, MatchContext& context) {
  const auto& shape = context.facts(trail.back()).shape;
  if (!shape) return std::nullopt;
  View view(*shape);
  for (auto value = trail.rbegin() + 1; value != trail.rend(); ++value) {
    if (!view.Follow(*(*value)->producer(), context)) return std::nullopt;
  }
  return view;
}

bool HasLayout(View split, Layout layout) {
  if (layout == Layout::kMerged) split.Transpose(SwapHeadsAndPositions());
  if (layout == Layout::kTransposed) split.Transpose({0, 1, 3, 2});
  return split.IsContiguous();
}

// Completes `heads` with the last of `trail` for its source. `shape` is the operand's, broadcast.
std::optional<Heads> TrySource(Heads heads, std::span<Value* const> trail, const Shape& shape,
                               bool transposed, MatchContext& context) {
  heads.source = trail.back();
  heads.passed.assign(trail.begin(), trail.end() - 1);
  for (const Value* value : heads.passed) {
    if (const auto scaling = ScalingOf(value->producer())) heads.scale *= scaling->number;
  }
  auto view = ViewOf(trail, context);
  if (!view || !view->BroadcastTo(shape) ||
      !view->Reshape(heads.ShapeIn(transposed ? Layout::kTransposed : Layout::kSplit))) {
    return std::nullopt;
  }
  if (transposed) view->Transpose({0, 1, 3, 2});
  heads.count /= view->RemoveRepeats(1);
  for (const Layout layout : {Layout::kMerged, Layout::kSplit, Layout::kTransposed}) {
    heads.layout = layout;
    if (HasLayout(*view, layout)) return heads;
  }
  return std::nullopt;
}

// Whether `farther` differs from `nearer` only in having a shape that would have to be changed.
bool GainsNothing(const Heads& farther, const Heads& nearer, MatchContext& context) {
  return farther.layout == nearer.layout && farther.count == nearer.count &&
         farther.scale == nearer.scale &&
         context.facts(nearer.source).shape == nearer.ShapeIn(nearer.layout);
}

Ref AddSplitHeads(const Heads& heads, Builder& builder) {
  const Shape& from = *builder.context.facts(heads.source).shape;
  if (heads.layout == Layout::kMerged) {
    const Shape apart = {heads.batch, heads.length, heads.count, heads.size};
    return builder.Transpose(builder.Reshape(heads.source, from, apart), SwapHeadsAndPositions());
  }
  const Ref shaped = builder.Reshape(heads.source, from, heads.ShapeIn(heads.layout));
  return heads.layout == Layout::kSplit ? shaped : builder.Transpose(shaped, {0, 1, 3, 2});
}

}  // namespace

Shape Heads::ShapeIn(Layout wanted) const {
  if (wanted == Layout::kMerged) return {batch, length, count * size};
  if (wanted == Layout::kSplit) return {batch, count, length, size};
  return {batch, count, size, length};
}

std::optional<Shape> ShapeOfOperand(Value* operand, MatchContext& context) {
  const std::vector<Value*> trail = TraceBack(operand, /*takes_scale=*/true);
  for (size_t steps = trail.size(); steps > 0; --steps) {
    if (const auto view = ViewOf({trail.data(), steps}, context)) return view->shape();
  }
  return std::nullopt;
}

std::optional<Heads> FindHeads(Value* operand, const HeadsQuery& query, MatchContext& context) {
  const Facts facts{.shape = ShapeOfOperand(operand, context)};
  if (facts.rank() < 2 || facts.rank() > std::ssize(query.leading) + 2) return std::nullopt;
  Shape shape = query.leading;
  shape.resize(shape.size() + 2, 1);
  for (int back = 1; back <= facts.rank(); ++back) {
    if (facts.dim(-back) != 1) shape.end()[-back] = facts.dim(-back);
  }
  const auto batch = ExactQuotient(Product(shape, 0, query.leading.size()), query.count);
  const auto size = facts.dim(query.transposed ? -2 : -1).constant();
  if (!batch || size <= 0) return std::nullopt;
  const Heads sizes{.batch = *batch,
                    .count = query.count,
                    .length = facts.dim(query.transposed ? -1 : -2),
                    .size = *size};

  const std::vector<Value*> trail = TraceBack(operand, query.takes_scale);
  std::optional<Heads> best;
  for (size_t steps = 1; steps <= trail.size(); ++steps) {
    auto heads = TrySource(sizes, {trail.data(), steps}, shape, query.transposed, context);
    if (heads && !(best && GainsNothing(*heads, *best, context))) best = std::move(heads);
  }
  return best;
}

int64_t CountFoldedHeads(Value* operand, MatchContext& context) {
  const Facts folded{.shape = ShapeOfOperand(operand, context)};
  for (const Value* value : TraceBack(operand, /*takes_scale=*/true)) {
    const Facts& facts = context.facts(value);
    if (facts.rank() < 2) continue;
    const bool is_split = facts.rank() == 4 && facts.dim(2) == folded.dim(1);
    const auto count = is_split ? facts.dim(1) : ExactQuotient(facts.dim(-1), folded.dim(-1));
    if (count && count->constant() > 1 && ExactQuotient(folded.dim(0), *count))
      return *count->constant();
  }
  return 1;
}

Ref AddHeads(const Heads& heads, Layout layout, int64_t count, Builder& builder) {
  if (heads.layout == layout && heads.count == count) {
    return builder.Reshape(heads.source, *builder.context.facts(heads.source).shape,
                           heads.ShapeIn(layout));
  }
  Ref split = AddSplitHeads(heads, builder);
  if (heads.count != count) {
    Shape shape = {heads.batch, heads.count, 1, heads.length, heads.size};
    split = builder.Reshape(split, heads.ShapeIn(Layout::kSplit), shape);
    split = builder.Expand(split, shape, {count / heads.count, 1, 1});
    split = builder.Reshape(split, shape, {heads.batch, count, heads.length, heads.size});
  }
  if (layout == Layout::kSplit) return split;
  return builder.Reshape(builder.Transpose(split, SwapHeadsAndPositions()),
                         {heads.batch, heads.length, count, heads.size},
                         {heads.batch, heads.length, count * heads.size});
}

void ReplaceHeads(Value* value, const Shape& shape, int64_t count, Ref result, Layout layout,
                  Builder& builder) {
  const Dim batch = FloorDiv(Product(shape, 0, shape.size() - 2), count);
  const Dim& length = shape.end()[-2];
  const Shape split = {batch, count, length, shape.back()};
  const Shape apart = {batch, length, count, shape.back()};
  const Shape made = layout == Layout::kSplit ? split : Shape{batch, length, shape.back() * count};

  View view(layout == Layout::kSplit ? split : apart);
  if (layout == Layout::kMerged) view.Transpose(SwapHeadsAndPositions());
  Value* same_order = nullptr;
  Shape same_order_shape;
  Value* next = view.Reshape(shape) ? value : nullptr;
  for (size_t step = 0; next && step < kMaxHeadSteps; ++step) {
    if (view.IsContiguous()) {
      same_order = next;
      same_order_shape = view.shape();
    }
    const Node* reader = SoleReader(next);
    const bool follows =
        reader && &reader->graph() == &value->graph() && OnlyMovesElements(*reader) &&
        builder.RedirectShapes(*next, view.shape()) && view.Follow(*reader, builder.context);
    next = follows ? reader->output() : nullptr;
  }
  if (same_order) {
    builder.patch.Replace(same_order, builder.Reshape(result, made, same_order_shape));
    return;
  }
  if (layout == Layout::kMerged)
    result = builder.Transpose(builder.Reshape(result, made, apart), SwapHeadsAndPositions());
  builder.patch.Replace(value, builder.Reshape(result, split, shape));
}

}  // namespace onnxmill::internal
