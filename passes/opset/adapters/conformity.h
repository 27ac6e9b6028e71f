#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "toolkit/ir/graph.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Checks that the model's opset has the node's operator, with its operands, attributes and types.
// This is all that a version needs which only widened the types. `source` is the opset that the
// model had; an error says what is amiss and which opset would do.
absl::Status CheckConformity(const Node& node, int64_t source, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
