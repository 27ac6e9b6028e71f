#include "passes/precision/operators.h"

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

DataType CastTarget(const Node& node) {
  return node.Is("Cast") ? static_cast<DataType>(node.Int("to", 0)) : DataType::kUndefined;
}

Tensor HeldTensor(const Node& node) {
  if (!node.IsAnyOf({"Constant", "ConstantOfShape"})) return {};
  if (node.attributes().empty()) return MakeTensor(DataType::kFloat, {1}, {0});
  if (const Tensor* tensor = node.TensorAttribute("value"))
    return IsFloat(tensor->type()) ? *tensor : Tensor();
  const Attribute& value = node.attributes()[0];
  if (value.floats.empty()) return {};
  const Dims dims = value.kind == Attribute::Kind::kFloat ? Dims() : Dims{std::ssize(value.floats)};
  return MakeTensor(DataType::kFloat, dims, {value.floats.begin(), value.floats.end()});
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
