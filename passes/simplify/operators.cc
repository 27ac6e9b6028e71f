#include "passes/simplify/operators.h"

#include <algorithm>

namespace onnxmill::internal {

bool OutputsContainer(const Node& node, ShapeAnalysis& shapes) {
  return std::ranges::any_of(node.outputs(), [&](const Value* output) {
    return output->is_graph_output() && shapes.Of(output).container;
  });
}

bool IsBroadcastingElementwise(const Node& node) {
  return node.input_count() >= 2 && HasTrait(node, trait::kBroadcasts);
}

}  // namespace onnxmill::internal
