// Shortens the arithmetic on shapes while dimensions stay dynamic: an argument that only repeats
// sizes of the node's own input becomes a constant, and a selection from a shape becomes one node.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// The target with each computed entry written as 0, if each is the input's size at that place.
std::optional<Dims> TargetByCopying(const Node& node, MatchContext& context) {
  const Facts& input = context.facts(node.input(0));
  const auto& entries = context.facts(node.input(1)).elements;
  if (!entries) return std::nullopt;
  Dims target;
  for (int axis = 0; axis < std::ssize(*entries); ++axis) {
    const Dim& entry = (*entries)[axis];
    if (entry == 0 && node.Int("allowzero", 0) != 0) return std::nullopt;
    if (!entry.constant() && (axis >= input.rank() || entry != input.dim(axis)))
      return std::nullopt;
    target.push_back(entry.constant().value_or(0));
  }
  return target;
}

Rewrite MatchReshapeTarget(const Node& node, MatchContext& context) {
  if (node.input(1)->constant()) return Decline("its target is constant already");
  const auto& shape = context.facts(node.output()).shape;
  Patch patch;
  if (const auto result = shape ? AddReshape(patch, context.opset, node.input(0),
                                             context.facts(node.input(0)), *shape)
                                : std::nullopt) {
    patch.Replace(node.output(), *result);
    return patch;
  }
  const auto target = TargetByCopying(node, context);
  if (!target) return Decline("its target has several sizes that the input does not give");
  patch.Replace(node.output(), patch.Add({"Reshape"}, {node.input(0), patch.Ints(*target)}));
  return patch;
}

// Expand keeps a size where the target says 1.
Rewrite MatchExpandTarget(const Node& node, MatchContext& context) {
  const Facts& input = context.facts(node.input(0));
  const auto& entries = context.facts(node.input(1)).elements;
  if (!entries || node.input(1)->constant()) return Decline("its target is constant or unknown");
  Dims target;
  for (int64_t from_end = -std::ssize(*entries); from_end < 0; ++from_end) {
    const Dim& entry = entries->end()[from_end];
    const bool repeats_input =
        -from_end <= input.rank() && Broadcast(input.dim(from_end), entry) == input.dim(from_end);
    if (!entry.constant() && !repeats_input) return Decline("it expands to a dynamic size");
    target.push_back(entry.constant().value_or(1));
  }
  Patch patch;
  patch.SetInput(node, 1, patch.Ints(target));
  return patch;
}

Rewrite MatchSliceEnds(const Node& node, MatchContext& context) {
  const Facts& ends = context.facts(node.input(2));
  if (!ends.elements || node.input(2)->constant())
    return Decline("its ends are constant or unknown");
  const auto slices = SlicedAxes(node, context.shapes);
  if (!slices || slices->size() != ends.elements->size()) return Decline("its axes are not known");
  Dims values;
  for (size_t i = 0; i < slices->size(); ++i) {
    const Dim& end = (*ends.elements)[i];
    const bool reaches_end = (*slices)[i].step > 0 &&
                             AlwaysAtMost(context.facts(node.input(0)).dim((*slices)[i].axis), end);
    if (!end.constant() && !reaches_end) return Decline("it ends at a dynamic place");
    values.push_back(
        end.constant().value_or(ends.type == DataType::kInt32 ? INT32_MAX : INT64_MAX));
  }
  Patch patch;
  patch.SetInput(node, 2, patch.Constant(MakeIntTensor(ends.type, *ends.dims(), values), "ends"));
  return patch;
}

std::optional<Dims> PositionsIn(const std::vector<Dim>& wanted, const std::vector<Dim>& available) {
  Dims positions;
  for (const Dim& element : wanted) {
    const auto found = std::ranges::find(available, element);
    if (found == available.end()) return std::nullopt;
    positions.push_back(found - available.begin());
  }
  return positions;
}

// The Shape nodes, and the other vectors, that the node's result is made from, farthest first.
void CollectSources(const Node& node, int depth, MatchContext& context,
                    std::vector<Value*>& sources) {
  constexpr size_t kMaxSources = 32;
  for (Value* input : node.inputs()) {
    const Facts& facts = context.facts(input);
    if (!facts.elements || input->constant() || sources.size() >= kMaxSources) continue;
    if (depth > 0 && input->producer() && !input->producer()->Is("Shape"))
      CollectSources(*input->producer(), depth - 1, context, sources);
    if (facts.rank() == 1) sources.push_back(input);
  }
}

Rewrite MatchSelection(const Node& node, MatchContext& context) {
  const Facts& result = context.facts(node.output());
  if (!result.elements || result.elements->empty()) return Decline("its elements are not known");
  std::vector<Value*> sources;
  CollectSources(node, /*depth=*/3, context, sources);
  for (Value* source : sources) {
    const Facts& facts = context.facts(source);
    const auto positions =
        facts.type == result.type ? PositionsIn(*result.elements, *facts.elements) : std::nullopt;
    if (!positions) continue;
    if (result.rank() == 1 && result.elements == facts.elements) return ReplaceWith(node, source);

    // From opset 15 a Shape can give a run of sizes by itself.
    const Node* shape = Producer(source, "Shape");
    const auto& sizes = context.facts(shape ? shape->input(0) : nullptr).shape;
    if (const auto run = sizes ? std::ranges::search(*sizes, *result.elements)
                               : std::ranges::subrange<Shape::const_iterator>();
        !run.empty() && result.rank() == 1 && context.opset >= since::kShapeSlices) {
      return ReplaceWith(
          node,
          {"Shape", {{"start", run.begin() - sizes->begin()}, {"end", run.end() - sizes->begin()}}},
          {shape->input(0)});
    }
    if (source == node.input(0)) break;
    Patch patch;
    const Ref indices =
        patch.Constant(MakeIntTensor(DataType::kInt64, *result.dims(), *positions), "indices");
    return ReplaceWith(node, {"Gather"}, {source, indices}, std::move(patch));
  }
  return Decline("it is not a selection from an earlier vector");
}

// Exporters patch a target with Where, to stand for "keep this size". The result is a plain list.
Rewrite MatchPatchedVector(const Node& node, MatchContext& context) {
  const Facts& result = context.facts(node.output());
  if (!result.elements || result.rank() != 1 || result.elements->empty())
    return Decline("its elements are not known");
  std::vector<Value*> sources;
  CollectSources(node, /*depth=*/2, context, sources);
  Patch patch;
  std::vector<Ref> pieces;
  for (auto next = result.elements->begin(); next != result.elements->end();) {
    if (next->constant()) {
      pieces.push_back(
          patch.Constant(MakeIntTensor(result.type, {1}, {*next++->constant()}), "size"));
      continue;
    }
    const auto source = std::ranges::find_if(sources, [&](const Value* value) {
      const Facts& facts = context.facts(value);
      return facts.type == result.type && !facts.elements->empty() &&
             std::ssize(*facts.elements) <= result.elements->end() - next &&
             std::equal(facts.elements->begin(), facts.elements->end(), next);
    });
    if (source == sources.end()) return Decline("an element is in no earlier vector");
    pieces.emplace_back(*source);
    next += std::ssize(*context.facts(*source).elements);
  }
  return ReplaceWith(node, {"Concat", {{"axis", 0}}}, std::move(pieces), std::move(patch));
}

// A value that is computed only for its shape can give way to an operand of the same shape.
Rewrite MatchShapeOfResult(const Node& node, MatchContext& context) {
  const Node* producer = node.input(0)->producer();
  if (!producer || !node.input(0)->sole_user()) return Decline("its input is needed anyway");
  for (Value* operand : producer->inputs()) {
    // Runtimes lack Shape and Size for the rarer types.
    const DataType type = context.facts(operand).type;
    const bool is_usable = type == context.facts(node.input(0)).type || type == DataType::kFloat ||
                           type == DataType::kInt64 || type == DataType::kBool;
    if (!is_usable || !SameShape(context.facts(operand), context.facts(node.input(0)))) continue;
    Patch patch;
    patch.SetInput(node, 0, operand);
    return patch;
  }
  return Decline("no operand has the same shape");
}

}  // namespace

Pass FoldShapesPass() {
  return PatternPass(
      "fold-shapes", "Shorten arithmetic on shapes, keeping dimensions dynamic",
      {{{"Reshape"}, MatchReshapeTarget},
       {{"Expand"}, MatchExpandTarget},
       {{"Slice"}, MatchSliceEnds},
       {{"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze", "Where"},
        MatchSelection},
       {{"Where"}, MatchPatchedVector},
       {{"Shape", "Size"}, MatchShapeOfResult}});
}

}  // namespace onnxmill::internal
