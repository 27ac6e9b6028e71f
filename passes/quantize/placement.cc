#include "passes/quantize/placement.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "toolkit/ir/walk.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

bool MovesCodes(const Node& node) {
  if (node.Is("Resize")) {
    return node.String("mode", "nearest") == "nearest" &&
           node.String("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  return IsReshaping(node) || node.Is("Transpose") || (node.Is("MaxPool") && !node.output(1));
}

// The inputs that a node reads as codes where it has an integer kernel, or none.
std::span<Value* const> CodeInputs(const Node& node) {
  if (node.IsAnyOf({"Add", "Concat", "Mul"})) return node.inputs();
  const bool is_unary = node.IsAnyOf({"AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid"});
  return std::span(node.inputs()).first(is_unary || MovesCodes(node) ? 1 : 0);
}

// Quantizing clamps, so an integer kernel does the work of a Relu that follows it.
Value* ResultOf(const Node& node) {
  const Node* user = node.output()->sole_user();
  const bool absorbs = !MovesCodes(node) && ClampBounds(user) && &user->graph() == &node.graph();
  return (absorbs ? *user : node).output();
}

std::vector<QuantizedValue> PlaceInGraph(Graph& graph, const NodeSet& integer_nodes,
                                         absl::FunctionRef<bool(const Value&)> can_quantize) {
  // Forwards: the nodes that could compute codes from codes.
  const std::vector<Node*> nodes = graph.nodes();
  std::vector<const Node*> able;
  absl::flat_hash_set<const Value*> available;
  for (const Node* node : nodes) {
    const auto inputs = CodeInputs(*node);
    const bool is_able = integer_nodes.contains(node)
                             ? node->IsAnyOf({"Conv", "ConvTranspose"})
                             : !inputs.empty() && std::ranges::all_of(inputs, [&](Value* it) {
                                 return available.contains(it);
                               });
    if (!is_able || !can_quantize(*ResultOf(*node))) continue;
    able.push_back(node);
    available.insert(ResultOf(*node));
  }

  // Backwards: those whose codes an integer node needs. The rest are more exact in float.
  absl::flat_hash_set<const Value*> needed;
  for (const Node* node : nodes) {
    if (integer_nodes.contains(node)) needed.insert(node->input(0));
  }
  std::vector<QuantizedValue> placed;
  absl::flat_hash_set<const Value*> seen;
  for (const Node* node : std::views::reverse(able)) {
    if (!integer_nodes.contains(node) && !needed.contains(ResultOf(*node))) continue;
    for (const Value* input : CodeInputs(*node)) needed.insert(input);
    placed.push_back({ResultOf(*node), &graph, true, MovesCodes(*node) ? node->input(0) : nullptr});
    seen.insert(placed.back().value);
  }
  std::ranges::reverse(placed);
  for (const Node* node : nodes) {
    if (integer_nodes.contains(node) && seen.insert(node->input(0)).second) {
      placed.push_back({node->input(0), &graph});
    }
  }
  return placed;
}

}  // namespace

std::optional<std::pair<double, double>> ClampBounds(const Node* node) {
  if (node && node->Is("Relu")) return std::pair<double, double>(0, INFINITY);
  if (!node || !node->Is("Clip")) return std::nullopt;
  const std::optional<double> low = node->input(1) ? ScalarOf(node->input(1)) : -INFINITY;
  const std::optional<double> high = node->input(2) ? ScalarOf(node->input(2)) : INFINITY;
  if (!low || !high || *low > 0 || *high < 0) return std::nullopt;
  return std::pair(*low, *high);
}

std::vector<QuantizedValue> PlaceQuantization(const Model& model, const NodeSet& integer_nodes,
                                              absl::FunctionRef<bool(const Value&)> can_quantize) {
  std::vector<QuantizedValue> placed;
  const std::vector<Graph*> graphs = AllGraphs(model.graph());
  for (Graph* graph : std::views::reverse(graphs)) {
    const std::vector<QuantizedValue> more = PlaceInGraph(*graph, integer_nodes, can_quantize);
    placed.insert(placed.end(), more.begin(), more.end());
  }
  return placed;
}

}  // namespace onnxmill::internal
