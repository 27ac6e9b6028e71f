#include "toolkit/rewrite/match.h"

#include "toolkit/tensor/values.h"

namespace onnxmill::internal {

Node* Producer(const Value* value, std::string_view op_type) {
  return value && value->producer() && value->producer()->Is(op_type) ? value->producer() : nullptr;
}

Node* ExclusiveProducer(const Value* value, std::string_view op_type) {
  return value && value->sole_user() ? Producer(value, op_type) : nullptr;
}

Node* SoleUser(const Value* value, std::string_view op_type) {
  Node* user = value ? value->sole_user() : nullptr;
  return user && user->Is(op_type) ? user : nullptr;
}

const Tensor* ConstantOf(const Value* value) { return value ? value->constant() : nullptr; }

std::optional<double> ScalarOf(const Value* value) {
  return ConstantOf(value) ? ToScalar(*value->constant()) : std::nullopt;
}

std::optional<double> UniformOf(const Value* value) {
  return ConstantOf(value) ? ToUniform(*value->constant()) : std::nullopt;
}

OperandPair FindConstantOperand(const Node* node) { return FindOperand(node, ConstantOf); }

bool SameShape(const Facts& a, const Facts& b) { return a.shape && a.shape == b.shape; }

bool BroadcastsInto(const Facts& operand, const Facts& value) {
  if (operand.rank() == 0) return true;
  return operand.shape && value.shape && Broadcast(*value.shape, *operand.shape) == *value.shape;
}

}  // namespace onnxmill::internal
