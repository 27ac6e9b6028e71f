#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/rewrite/pattern.h"

// Ways to compute a node whose inputs are constant. Each gives a tensor for every output that is
// not omitted, or none at all where it does not apply.
namespace onnxmill::internal {

// Reads nothing, so it suits weights of any size.
std::vector<Tensor> DescribeAsRecipes(const Node& node, ShapeAnalysis& shapes);

// Our own evaluation of data movement, ranges, fills and simple arithmetic.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node, ShapeAnalysis& shapes);

// The elementwise part of that, on other inputs than the node's. `type` is that of the result.
std::optional<Tensor> EvaluateElementwise(const Node& node, const std::vector<Tensor>& inputs,
                                          DataType type);

std::vector<Tensor> EvaluateInRuntime(const Node& node, Runtime& runtime);

// The same for a reduction of a large constant that keeps its axes, a slab along one of the others
// at a time.
std::vector<Tensor> ReduceInSlabs(const Node& node, int64_t slab_bytes, ShapeAnalysis& shapes,
                                  Runtime& runtime);

}  // namespace onnxmill::internal
