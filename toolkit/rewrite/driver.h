#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "toolkit/rewrite/pattern.h"

namespace onnxmill::internal {

// Tries the patterns, in their order, on every node of `graph` and its subgraphs, and again around
// each change, until none applies. Returns the number of patches, and leaves the graph in order.
// `on_decline` sees the node that was tried and the refusal.
absl::StatusOr<int64_t> ApplyPatterns(
    Graph& graph, const std::vector<Pattern>& patterns, MatchContext& context,
    absl::FunctionRef<void(const Node&, const Declined&)> on_decline);

}  // namespace onnxmill::internal
