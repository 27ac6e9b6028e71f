#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/fusion.h"

// The arithmetic that all fusions see through. Functions of a node accept null.
namespace onnxmill::internal {

// A value and the number that a node combines it with.
struct WithNumber {
  Value* operand;
  double number;
};

// For a Mul or a Div by one number: the operand and its factor.
std::optional<WithNumber> ScalingOf(const Node* node);
// For an Add or a Sub of one number: the operand and what is added to it.
std::optional<WithNumber> OffsetOf(const Node* node);
// For a Pow, a Sqrt, a Reciprocal, 1 / x or x * x: the base and its exponent.
std::optional<WithNumber> PowerOf(const Node* node);

// Whether `written` is `exact`, but for the digits that people and `type` leave off.
bool IsRounded(double written, double exact, DataType type);

// The operand of a binary node that is not `value`.
Value* OtherOperand(const Node& node, const Value* value);

// The one node that reads the elements of `value`. Others may read its shape.
const Node* SoleReader(const Value* value);

// Whether a Softmax comes a few sole readers after the node.
bool LeadsToSoftmax(const Node& node);

// The constant vector that an Add adds along the last axis of its other operand, whose shape stays.
struct Biased {
  Value* operand;
  Value* bias;
};
std::optional<Biased> BiasOf(const Node* node, MatchContext& context);

// Refuses an element type in which the target can't run fused operators.
Refusal CheckType(const Value* value, FusionContext& context);

// Refuses unless `nodes` go when `result` is replaced, and `result` has the rank of `input`.
Refusal CheckEnclosed(const std::vector<const Node*>& nodes, const Value* input,
                      const Value* result, MatchContext& context);

}  // namespace onnxmill::internal
