// Removes Identity, Dropout outside training, and other operators whose arguments make them return
// their input. One that only gives a graph's output its name stays, as an Identity.

#include <algorithm>

#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

Rewrite PassThrough(const Node& node) { return ReplaceWith(node, node.input(0)); }

Rewrite MatchIdentity(const Node& node, MatchContext&) {
  const Value& input = *node.input(0);
  if (std::ranges::any_of(node.output()->uses(), [&](const Use& use) {
        return IsHidden(input.name(), input.graph(), use.node->graph());
      }))
    return Decline("it passes a value into a graph that hides its name");
  return PassThrough(node);
}

Rewrite MatchDropout(const Node& node, MatchContext&) {
  if (!IsDeterministic(node)) return Decline("it may be in training mode");
  if (node.output(1) && !node.output(1)->uses().empty()) return Decline("its mask is used");
  return PassThrough(node);
}

Rewrite MatchSingleOperand(const Node& node, MatchContext&) {
  if (node.input_count() != 1 || node.output_count() != 1)
    return Decline("it has several operands");
  return PassThrough(node);
}

// These can't move an element without changing the shape.
Rewrite MatchSameShape(const Node& node, MatchContext& context) {
  if (!SameShape(context.facts(node.input(0)), context.facts(node.output())))
    return Decline("it may change the shape");
  return PassThrough(node);
}

Rewrite MatchSlice(const Node& node, MatchContext& context) {
  const auto slices = SlicedAxes(node, context.shapes);
  if (!slices || std::ranges::any_of(*slices, [](const SlicedAxis& it) { return it.step < 0; })) {
    return Decline("it may reverse an axis");
  }
  return MatchSameShape(node, context);
}

Rewrite MatchPad(const Node& node, MatchContext& context) {
  const auto pads = PadsOf(node, context.shapes);
  if (!pads || std::ranges::count(*pads, Dim(0)) != std::ssize(*pads)) return Decline("it may pad");
  return PassThrough(node);
}

Rewrite MatchSplit(const Node& node, MatchContext&) {
  if (node.output_count() != 1) return Decline("it has several parts");
  return PassThrough(node);
}

Rewrite MatchGather(const Node& node, MatchContext& context) {
  const Facts& indices = context.facts(node.input(1));
  const Facts& data = context.facts(node.input(0));
  const auto axis = NormalizeAxis(node.Int("axis", 0), data.rank());
  if (!axis || indices.rank() != 1 || indices.dim(0) != data.dim(*axis))
    return Decline("it changes the shape");
  // A Range that counts from 0 by 1 and has the axis's length.
  const Node* range = Producer(node.input(1), "Range");
  if (range && ScalarOf(range->input(0)) == 0 && ScalarOf(range->input(2)) == 1)
    return PassThrough(node);
  const auto rows = context.shapes.IntsOf(node.input(1));
  for (int64_t i = 0; rows && i < std::ssize(*rows); ++i) {
    if ((*rows)[i] != i) return Decline("it reorders");
  }
  return rows ? PassThrough(node) : Decline("its indices are not known");
}

Rewrite MatchPool(const Node& node, MatchContext&) {
  const auto all = [&](std::string_view name, int64_t value) {
    const Dims* values = node.Ints(name);
    return !values || std::ranges::count(*values, value) == std::ssize(*values);
  };
  if (node.output_count() > 1 || !all("kernel_shape", 1) || !all("strides", 1) || !all("pads", 0)) {
    return Decline("its window is not one element");
  }
  return PassThrough(node);
}

}  // namespace

Pass RemoveIdentitiesPass() {
  return PatternPass(
      "remove-identities", "Remove Identity, Dropout and other nodes that return their input",
      {{{"Identity"}, MatchIdentity},
       {{"Dropout"}, MatchDropout},
       {{"Concat", "Max", "Mean", "Min", "Sum"}, MatchSingleOperand},
       {{"Expand", "Flatten", "Reshape", "Squeeze", "Tile", "Unsqueeze"}, MatchSameShape},
       {{"Slice"}, MatchSlice},
       {{"Pad"}, MatchPad},
       {{"Split"}, MatchSplit},
       {{"Gather"}, MatchGather},
       {{"AveragePool"}, MatchPool}});
}

}  // namespace onnxmill::internal
