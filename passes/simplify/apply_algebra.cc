// Identities that hold for every input, NaN and infinity included; only the sign of a zero may
// change. So x * 0 stays, and so do sums of floats, whose order is how people round on purpose.

#include <cmath>

#include "passes/simplify/evaluate.h"
#include "passes/simplify/passes.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

Rewrite KeepOperand(const Node& node, Value* operand, MatchContext& context) {
  const Facts& kept = context.facts(operand);
  for (const Value* other : node.inputs()) {
    if (other != operand && !BroadcastsInto(context.facts(other), kept))
      return Decline("it broadcasts");
  }
  return ReplaceWith(node, operand);
}

Rewrite MatchNeutralOperand(const Node& node, MatchContext& context) {
  const double neutral = node.IsAnyOf({"Add", "Or", "Sub", "Xor"}) ? 0 : 1;
  const OperandPair operands =
      FindOperand(&node, [&](const Value* value) { return UniformOf(value) == neutral; });
  if (!operands || (node.IsAnyOf({"Div", "Pow", "Sub"}) && operands.found != node.input(1)))
    return Decline("no operand is neutral");
  return KeepOperand(node, operands.other, context);
}

Rewrite MatchRepeatedOperand(const Node& node, MatchContext&) {
  if (node.input_count() != 2 || node.input(0) != node.input(1))
    return Decline("its operands differ");
  return ReplaceWith(node, node.input(0));
}

Rewrite MatchAppliedTwice(const Node& node, MatchContext&) {
  const Node* inner = Producer(node.input(0), node.op_type());
  if (!inner) return Decline("it does not follow itself");
  return ReplaceWith(node, node.IsAnyOf({"Neg", "Not"}) ? inner->input(0) : node.input(0));
}

Rewrite MatchNegatedOperand(const Node& node, MatchContext&) {
  const OperandPair operands =
      FindOperand(&node, [](const Value* value) { return ExclusiveProducer(value, "Neg"); });
  if (!operands || (node.Is("Sub") && operands.found != node.input(1)))
    return Decline("no operand is negated");
  return ReplaceWith(node, {node.Is("Add") ? "Sub" : "Add"},
                     {operands.other, operands.found->producer()->input(0)});
}

Rewrite MatchWhere(const Node& node, MatchContext& context) {
  if (const auto condition = UniformOf(node.input(0)))
    return KeepOperand(node, node.input(*condition != 0 ? 1 : 2), context);
  if (node.input(1) == node.input(2)) return KeepOperand(node, node.input(1), context);
  const Node* negation = Producer(node.input(0), "Not");
  if (!negation) return Decline("its condition is neither constant nor negated");
  return ReplaceWith(node, {"Where"}, {negation->input(0), node.input(2), node.input(1)});
}

// (x + a) + b for integers, and (x * a) * b for them and for wide floats. An extreme factor may be
// there to underflow or overflow.
Rewrite MatchConstantChain(const Node& node, MatchContext& context) {
  const OperandPair outer = FindConstantOperand(&node);
  const OperandPair inner = FindConstantOperand(ExclusiveProducer(outer.other, node.op_type()));
  const auto a = ScalarOf(inner.found);
  const auto b = ScalarOf(outer.found);
  if (!a || !b) return Decline("it is not the second of two steps with a scalar");
  const DataType type = context.facts(node.output()).type;
  const auto is_moderate = [](double factor) {
    return std::abs(factor) > 1e-6 && std::abs(factor) < 1e6;
  };
  if (!IsInteger(type) &&
      !(node.Is("Mul") && BitWidth(type) >= 32 && is_moderate(*a) && is_moderate(*b))) {
    return Decline("the order of the steps may matter");
  }
  const auto both =
      EvaluateElementwise(node, {*inner.found->constant(), *outer.found->constant()}, type);
  if (!both) return Decline("it can't be computed here");
  Patch patch;
  const Ref constant = patch.Constant(*both, outer.found->name());
  return ReplaceWith(node, node.operation(), {inner.other, constant}, std::move(patch));
}

}  // namespace

Pass ApplyAlgebraPass() {
  return PatternPass(
      "apply-algebra", "Apply identities such as x * 1 and Not(Not(x))",
      {{{"Add", "And", "Div", "Mul", "Or", "Pow", "Sub", "Xor"}, MatchNeutralOperand},
       {{"And", "Max", "Min", "Or"}, MatchRepeatedOperand},
       {{"Abs", "Ceil", "Floor", "Neg", "Not", "Relu", "Round"}, MatchAppliedTwice},
       {{"Add", "Sub"}, MatchNegatedOperand},
       {{"Where"}, MatchWhere},
       {{"Add", "Mul"}, MatchConstantChain}});
}

}  // namespace onnxmill::internal
