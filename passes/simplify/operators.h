#pragma once

#include "toolkit/ir/graph.h"
#include "toolkit/shape/analysis.h"

// Classes of operators that several simplifications care about.
namespace onnxmill::internal {

// Whether the node always gives the same outputs for the same inputs. False for what is random,
// for operators that we don't know, and for a node with subgraphs.
bool IsDeterministic(const Node& node);

// Whether a sequence or an optional that the node makes is a graph's output. Replacing it may take
// an Identity, which in older opsets takes only tensors.
bool OutputsContainer(const Node& node, ShapeAnalysis& shapes);

// One input, and each output element depends on the input element at its place alone.
bool IsUnaryElementwise(const Node& node);
// Two or more inputs that broadcast, and each output element depends on those at its place alone.
bool IsBroadcastingElementwise(const Node& node);

}  // namespace onnxmill::internal
