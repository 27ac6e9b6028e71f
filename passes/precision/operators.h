#pragma once

#include <optional>
#include <string_view>

#include "toolkit/ir/graph.h"
#include "toolkit/proto/schema.h"

// What the precision passes know about operators.
namespace onnxmill::internal::precision {

// What an operator does to the floats that pass through it.
enum class Role {
  kMoves,       // Copies them, and so is exact in any type.
  kTests,       // Makes integers or truth values of them.
  kLight,       // Cheap arithmetic: elementwise, reductions, pools.
  kBounds,      // Light, with results of ordinary size whatever comes in.
  kNormalizes,  // A fused norm, which keeps its statistics in float32 by itself.
  kHeavy,       // Products, and whatever is not listed: where half precision pays.
};

Role RoleOf(const Node& node);

// The type slots of standard operators and of ONNX Runtime's fused ones. Null for any other.
const Signature* FindSlots(const Node& node);
// Whether either kind has an operator of this name.
bool IsOperatorName(std::string_view name);

// An input whose type has no bearing on the node's other inputs and outputs, and needs no Cast.
bool TakesAnyType(const Use& use);
// An input that holds sizes, rates or indices, and keeps its type when the data changes theirs.
bool IsParameter(const Use& use);
// The additive mask of a fused attention.
bool IsAttentionMask(const Use& use);
// The type that a Cast gives, else kUndefined.
DataType CastTarget(const Node& node);

// The tensor in the attribute of a Constant or ConstantOfShape, if that is dense and holds floats.
Tensor HeldTensor(const Node& node);
// The number in a constant with one element, which may come through casts.
std::optional<double> NumberIn(const Value* value);

}  // namespace onnxmill::internal::precision
