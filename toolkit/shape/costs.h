#pragma once

#include <cstdint>
#include <optional>

#include "toolkit/shape/analysis.h"

// The memory and the arithmetic of a graph, from its shapes. What has an unknown size counts as 0.
namespace onnxmill::internal {

// Nothing without a type and a rank.
std::optional<Dim> ByteCount(const Facts& facts);
// The same as a number, or 0 if it is not a constant.
int64_t KnownBytes(const Facts& facts);

// Two for each multiplication and addition of a product, and else one for each element of the
// larger of the first input and the result. A node that only moves data has none.
Dim OperationCount(const Node& node, ShapeAnalysis& shapes);

// The most bytes that the results of the graph's nodes take at a time. It goes by the order in
// which ONNX Runtime runs them: depth first from the last output, a node's latest input first.
int64_t PeakActivationBytes(const Graph& graph, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
