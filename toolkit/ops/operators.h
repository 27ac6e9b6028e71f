#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "toolkit/ir/graph.h"
#include "toolkit/ops/traits.h"
#include "toolkit/proto/schema.h"

// The table of operators. A row joins what rows.cc says of an operator with its signatures, which
// come from onnx's schemas or, for a runtime's own operators, from runtime_schemas.inc. A question
// about a node costs one hash lookup, and may be asked from any thread.
namespace onnxmill::internal {

struct Operator {
  std::string_view name;
  Category category = Category::kUndescribed;
  Traits traits = 0;
  InputRoles inputs;
  std::string_view domain;  // Empty for the standard one.
};

// Those of the standard domain first.
std::span<const Operator> AllOperators();
// Null for an operator that has neither a description nor a runtime's schema.
const Operator* FindOperator(std::string_view name, std::string_view domain = "");
// An undescribed row without traits where there is none.
const Operator& OperatorOf(const Node& node);

// Whether the node's operator has any of these traits.
inline bool HasTrait(const Node& node, Traits traits) {
  return (OperatorOf(node).traits & traits) != 0;
}
// The names of the standard domain's operators with any of these traits, as a pattern's roots.
std::vector<std::string_view> StandardOperatorsWith(Traits traits);

// The signature at this opset of the standard domain: onnx's, or else a runtime's. Null if there is
// none, as for every standard operator past NewestOpset(). Other domains have only one version.
const Signature* SignatureOf(std::string_view name, std::string_view domain, int64_t opset);
// At the opset of the node's model.
const Signature* SignatureOf(const Node& node);
// As the signature has them, such as "attention_bias". Empty if there is none.
std::string_view InputName(const Use& use);
std::string_view OutputName(const Value& result);

// Whether equal inputs may give different results. Dropout is random only in training mode.
bool IsRandom(const Node& node);
// Whether they are known not to. False for an undescribed operator, and for a node with subgraphs.
bool IsDeterministic(const Node& node);
// Whether the input is the mask that a fused attention adds to its scores.
bool IsAttentionMask(const Use& use);

}  // namespace onnxmill::internal
