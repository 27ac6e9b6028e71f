#pragma once

#include <optional>
#include <string_view>

#include "toolkit/ir/graph.h"
#include "toolkit/shape/analysis.h"

// The vocabulary of patterns. Every function accepts null, so that matches chain.
namespace onnxmill::internal {

// The node that computes `value`, if it is that standard operator.
Node* Producer(const Value* value, std::string_view op_type);
// The same, if nothing else uses `value`: the node goes when its user does.
Node* ExclusiveProducer(const Value* value, std::string_view op_type);
// The only user of `value`, if it is that standard operator.
Node* SoleUser(const Value* value, std::string_view op_type);

const Tensor* ConstantOf(const Value* value);
// The number in a constant with one element, of any rank.
std::optional<double> ScalarOf(const Value* value);
// The number that fills a constant.
std::optional<double> UniformOf(const Value* value);

// The operands of a binary node, the one that was looked for first.
struct OperandPair {
  Value* found = nullptr;
  Value* other = nullptr;
  explicit operator bool() const { return found != nullptr; }
};

// Tries the second operand, then the first, as suits a commutative operator.
template <typename Predicate>
OperandPair FindOperand(const Node* node, Predicate matches) {
  if (!node || node->input_count() != 2) return {};
  if (matches(node->input(1))) return {node->input(1), node->input(0)};
  if (matches(node->input(0))) return {node->input(0), node->input(1)};
  return {};
}
OperandPair FindConstantOperand(const Node* node);

// Whether both shapes are known and always equal.
bool SameShape(const Facts& a, const Facts& b);
// Whether broadcasting `operand` against `value` always gives the shape of `value`.
bool BroadcastsInto(const Facts& operand, const Facts& value);

}  // namespace onnxmill::internal
