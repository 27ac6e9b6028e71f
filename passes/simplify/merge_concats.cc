// Flattens nested Concats, drops empty operands, and removes a Concat and a Split or Slice that
// undo each other.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// Of a Concat or a Split; counted from 0 if the rank is known.
int64_t AxisOf(const Node& node, MatchContext& context) {
  const int64_t axis = node.Int("axis", 0);
  return NormalizeAxis(axis, context.facts(node.input(0)).rank()).value_or(axis);
}

// The size along `axis`, if that is an axis of the value.
std::optional<Dim> SizeAlong(const Value* value, int64_t axis, MatchContext& context) {
  const Facts& facts = context.facts(value);
  return NormalizeAxis(axis, facts.rank()) ? std::optional(facts.dim(axis)) : std::nullopt;
}

// Whether the operands from `first` on are all the parts of a Split, in order.
bool RejoinsSplit(const Node& concat, int first, MatchContext& context) {
  const Node* split = Producer(concat.input(first), "Split");
  if (!split || AxisOf(*split, context) != AxisOf(concat, context)) return false;
  for (int i = 0; i < split->output_count(); ++i) {
    if (!split->output(i) || concat.input(first + i) != split->output(i)) return false;
  }
  return true;
}

Rewrite MatchOperands(const Node& node, MatchContext& context) {
  const int64_t axis = AxisOf(node, context);
  std::vector<Ref> operands;
  bool changed = false;
  for (int i = 0; i < node.input_count(); ++i) {
    Value* input = node.input(i);
    const Node* inner = ExclusiveProducer(input, "Concat");
    if (SizeAlong(input, axis, context) == Dim(0) &&
        (!operands.empty() || i + 1 < node.input_count())) {
      changed = true;
    } else if (inner && AxisOf(*inner, context) == axis &&
               inner->input_count() + node.input_count() <= kMaxMergedOperands) {
      operands.insert(operands.end(), inner->inputs().begin(), inner->inputs().end());
      changed = true;
    } else if (RejoinsSplit(node, i, context)) {
      operands.emplace_back(input->producer()->input(0));
      i += input->producer()->output_count() - 1;
      changed = true;
    } else {
      operands.emplace_back(input);
    }
  }
  if (!changed) return Decline("no operand is empty, nested or split");
  return operands.size() == 1 ? ReplaceWith(node, operands[0].existing())
                              : ReplaceWith(node, node.operation(), std::move(operands));
}

Rewrite MatchSplitOfConcat(const Node& node, MatchContext& context) {
  const Node* concat = Producer(node.input(0), "Concat");
  const int64_t axis = AxisOf(node, context);
  if (!concat || AxisOf(*concat, context) != axis || concat->input_count() != node.output_count())
    return Decline("it does not mirror a Concat");
  Patch patch;
  for (int i = 0; i < node.output_count(); ++i) {
    const auto size = SizeAlong(node.output(i), axis, context);
    if (!size || size != SizeAlong(concat->input(i), axis, context))
      return Decline("it cuts at other places");
    patch.Replace(node.output(i), concat->input(i));
  }
  return patch;
}

Rewrite MatchSliceOfConcat(const Node& node, MatchContext& context) {
  const Node* concat = Producer(node.input(0), "Concat");
  const auto slices = concat && concat->input_count() <= kMaxMergedOperands
                          ? SlicedAxes(node, context.shapes)
                          : std::nullopt;
  if (!slices || slices->size() != 1) return Decline("it does not cut one axis of a Concat");
  const SlicedAxis& slice = slices->front();
  if (slice.axis != AxisOf(*concat, context) || slice.step != 1 || !slice.size)
    return Decline("it cuts across the operands");
  Dim start = 0;
  for (Value* operand : concat->inputs()) {
    const auto size = SizeAlong(operand, slice.axis, context);
    if (!size) break;
    if (start == slice.start && size == slice.size) return ReplaceWith(node, operand);
    start = start + *size;
  }
  return Decline("it does not take exactly one operand");
}

}  // namespace

Pass MergeConcatsPass() {
  return PatternPass("merge-concats", "Flatten Concats, and cancel them against Split and Slice",
                     {{{"Concat"}, MatchOperands},
                      {{"Split"}, MatchSplitOfConcat},
                      {{"Slice"}, MatchSliceOfConcat}});
}

}  // namespace onnxmill::internal
