#pragma once

#include "toolkit/ir/graph.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/analysis.h"

// Questions about nodes that several simplifications ask.
namespace onnxmill::internal {

// Whether a sequence or an optional that the node makes is a graph's output. Replacing it may take
// an Identity, which in older opsets takes only tensors.
bool OutputsContainer(const Node& node, ShapeAnalysis& shapes);

// Whether the node has two or more inputs that broadcast. A Sum may have only one.
bool IsBroadcastingElementwise(const Node& node);

// Whether the node is a QuantizeLinear that a DequantizeLinear reads, or that DequantizeLinear.
bool IsInQdqPair(const Node& node);

}  // namespace onnxmill::internal
