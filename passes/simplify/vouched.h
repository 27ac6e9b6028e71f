#pragma once

#include "toolkit/ir/graph.h"

namespace onnxmill::internal {

// Whether a runtime's answer for this node, whose inputs are constant, may become a constant. A
// fault of its kernel would otherwise be saved in the model, and show in every other runtime too.
// tests/differential/folding_test.py holds whatever is folded to onnx's reference, at the edges.
bool IsVouchedFor(const Node& node);

}  // namespace onnxmill::internal
