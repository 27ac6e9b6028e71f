#include "passes/simplify/operators.h"

#include <algorithm>

#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {

bool OutputsContainer(const Node& node, ShapeAnalysis& shapes) {
  return std::ranges::any_of(node.outputs(), [&](const Value* output) {
    return output->is_graph_output() && shapes.Of(output).container;
  });
}

bool IsBroadcastingElementwise(const Node& node) {
  return node.input_count() >= 2 && HasTrait(node, trait::kBroadcasts);
}

bool IsInQdqPair(const Node& node) {
  if (node.Is("DequantizeLinear")) return Producer(node.input(0), "QuantizeLinear") != nullptr;
  return node.Is("QuantizeLinear") &&
         std::ranges::any_of(node.output()->uses(),
                             [](const Use& use) { return use.node->Is("DequantizeLinear"); });
}

}  // namespace onnxmill::internal
