#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

using NodeSet = absl::flat_hash_set<const Node*>;

// A value that passes through QuantizeLinear and DequantizeLinear.
struct QuantizedValue {
  Value* value;
  Graph* graph;  // Where the pair goes: nested in the value's graph, if the integer nodes are.
  // Whether its producer computes in integers, so that every use reads the codes. Otherwise only
  // the integer nodes do.
  bool is_integer_result = false;
  // An earlier entry's value, if its producer only moves that one's codes. It has the same scale.
  const Value* moved_from = nullptr;
};

// Where the pairs go (inner graphs first), so that a runtime can fuse them with
// `integer_nodes`, which are convolutions and products:
//  - on the input of each of those nodes;
//  - on a convolution's result, taken after its Relu or Clip (a product may give floats);
//  - around the sums, poolings and reshapes on the way from a convolution to another such node.
// A result for which `can_quantize` is false stays in float.
std::vector<QuantizedValue> PlaceQuantization(const Model& model, const NodeSet& integer_nodes,
                                              absl::FunctionRef<bool(const Value&)> can_quantize);

// The bounds of a Relu, or of a Clip whose bounds are constant and lie around zero.
std::optional<std::pair<double, double>> ClampBounds(const Node* node);

}  // namespace onnxmill::internal
