#include "passes/precision/operators.h"

#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal::precision {

Role RoleOf(const Node& node) { return FindSlots(node) ? OperatorOf(node).category : Role::kHeavy; }

const Signature* FindSlots(const Node& node) {
  return OperatorOf(node).category == Category::kUndescribed ? nullptr : SignatureOf(node);
}

bool TakesAnyType(const Use& use) {
  return use.index == 0 && HasTrait(*use.node, trait::kCasts | trait::kReadsShape);
}

bool IsParameter(const Use& use) {
  return Contains(OperatorOf(*use.node).inputs.parameters, use.index);
}

Tensor HeldTensor(const Node& node) {
  const Tensor held = node.Is("ConstantOfShape") ? FillOf(node) : ValueOfConstant(node);
  return IsFloat(held.type()) ? held : Tensor();
}

bool IsSquare(const Node& node) {
  return (node.Is("Pow") && NumberIn(node.input(1)).value_or(2) > 1) ||
         (node.Is("Mul") && node.input(0) == node.input(1));
}

std::optional<double> NumberIn(const Value* value) {
  constexpr int kMaxCasts = 3;
  for (int depth = 0; value && depth <= kMaxCasts; ++depth) {
    if (value->constant()) return ToScalar(*value->constant());
    const Node* producer = value->producer();
    if (!producer) break;
    if (const Tensor held = HeldTensor(*producer)) return ToScalar(held);
    value = producer->IsAnyOf({"Cast", "CastLike", "Identity"}) ? producer->input(0) : nullptr;
  }
  return std::nullopt;
}

}  // namespace onnxmill::internal::precision
