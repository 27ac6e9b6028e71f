// Leaves broadcasting to the operators that do it anyway: an Expand, or a tensor filled with one
// value, shrinks to its source where the result keeps its shape. Arithmetic on a filled tensor is
// done on the one value.

#include <algorithm>

#include "passes/simplify/evaluate.h"
#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// The scalar that ConstantOfShape fills its result with.
std::optional<Tensor> RepeatedScalar(const Value* value) {
  const Node* fill = Producer(value, "ConstantOfShape");
  if (!fill) return std::nullopt;
  const Tensor element = FillOf(*fill);
  return element.element_count() == 1 ? std::optional(element.Reshaped({})) : std::nullopt;
}

// Whether the node's result keeps its shape when operand `index` has the shape `smaller`.
bool KeepsShape(const Node& node, int index, const std::optional<Shape>& smaller,
                MatchContext& context) {
  Shape shape;
  for (int i = 0; i < node.input_count(); ++i) {
    const auto& operand = i == index ? smaller : context.facts(node.input(i)).shape;
    if (!operand) return false;
    shape = Broadcast(shape, *operand);
  }
  return context.facts(node.output()).shape == shape;
}

Rewrite MatchExpandedOperand(const Node& node, MatchContext& context) {
  // With many operands, finding the one to shrink would take quadratic time.
  if (!IsBroadcastingElementwise(node) || node.input_count() > 3)
    return Decline("it does not broadcast");
  if (context.opset < since::kVariadicBroadcasting && SignatureOf(node)->input(0)->variadic)
    return Decline("it does not broadcast at this opset");
  for (int i = 0; i < node.input_count(); ++i) {
    Patch patch;
    const Node* expand = Producer(node.input(i), "Expand");
    if (expand && KeepsShape(node, i, context.facts(expand->input(0)).shape, context)) {
      patch.SetInput(node, i, expand->input(0));
      return patch;
    }
    if (const auto fill = RepeatedScalar(node.input(i));
        fill && KeepsShape(node, i, Shape(), context)) {
      patch.SetInput(node, i, patch.Constant(*fill, "fill"));
      return patch;
    }
  }
  return Decline("no operand can be smaller");
}

Rewrite MatchArithmeticOnFill(const Node& node, MatchContext& context) {
  if (!HasTrait(node, trait::kUnary) && !IsBroadcastingElementwise(node))
    return Decline("it is not elementwise");
  const Node* fill = nullptr;
  std::vector<Tensor> scalars;
  for (const Value* input : node.inputs()) {
    if (const auto value = fill ? std::nullopt : RepeatedScalar(input)) {
      fill = input->producer();
      scalars.push_back(*value);
    } else if (input->constant() && input->constant()->rank() == 0) {
      scalars.push_back(*input->constant());
    } else {
      return Decline("an operand is not one value");
    }
  }
  const DataType type = context.facts(node.output()).type;
  const auto result =
      fill && type != DataType::kBfloat16 ? EvaluateElementwise(node, scalars, type) : std::nullopt;
  if (!result) return Decline("it can't be computed here");
  return ReplaceWith(node, {"ConstantOfShape", {{"value", result->Reshaped({1})}}},
                     {fill->input(0)});
}

Rewrite MatchExpandOfExpand(const Node& node, MatchContext& context) {
  const Node* inner = Producer(node.input(0), "Expand");
  const auto& source = context.facts(inner ? inner->input(0) : nullptr).shape;
  const auto& target = context.facts(node.input(1)).elements;
  const Facts& result = context.facts(node.output());
  if (!source || !target || !result.shape)
    return Decline("it is not the second of two known Expands");
  if (Broadcast(*source, *target) == *result.shape)
    return ReplaceWith(node, node.operation(), {inner->input(0), node.input(1)});
  if (!result.dims()) return Decline("each expands another dynamic axis");
  Patch patch;
  const Ref dims = patch.Ints(*result.dims());
  return ReplaceWith(node, node.operation(), {inner->input(0), dims}, std::move(patch));
}

}  // namespace

Pass MergeBroadcastsPass() {
  return PatternPass(
      "merge-broadcasts", "Remove Expand and filled tensors where operators broadcast anyway",
      {{StandardOperatorsWith(trait::kBroadcasts), MatchExpandedOperand},
       {StandardOperatorsWith(trait::kUnary | trait::kBroadcasts), MatchArithmeticOnFill},
       {{"Expand"}, MatchExpandOfExpand}});
}

}  // namespace onnxmill::internal
