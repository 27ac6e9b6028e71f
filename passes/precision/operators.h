#pragma once

#include <optional>
#include <string_view>

#include "toolkit/ir/graph.h"
#include "toolkit/ops/operators.h"

// What the precision passes ask about nodes.
namespace onnxmill::internal::precision {

using Role = Category;

// An undescribed operator counts as heavy.
Role RoleOf(const Node& node);

// The signature of an operator that the table describes. Null for any other.
const Signature* FindSlots(const Node& node);

// An input whose type has no bearing on the node's other inputs and outputs, and needs no Cast.
bool TakesAnyType(const Use& use);
// An input that holds sizes, rates or indices, and keeps its type when the data changes theirs.
bool IsParameter(const Use& use);

// The tensor in the attribute of a Constant or ConstantOfShape, if that is dense and holds floats.
Tensor HeldTensor(const Node& node);
// Whether the node multiplies a value by itself, or may raise it to a power above 1.
bool IsSquare(const Node& node);
// The number in a constant with one element, which may come through casts.
std::optional<double> NumberIn(const Value* value);

}  // namespace onnxmill::internal::precision
