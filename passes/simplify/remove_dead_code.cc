// Removes the nodes and initializers that no output depends on, optional outputs that nothing
// reads, and the outputs of an If that nothing reads. Inputs stay, with their defaults, and so does
// a node without outputs, which can only be there for its effect.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

bool IsUsed(const Value* value) { return value && !value->uses().empty(); }

int CountUpToLastUsedOutput(const Node& node) {
  int count = node.output_count();
  while (count > 1 && !IsUsed(node.output(count - 1))) --count;
  return count;
}

bool TrimIf(Node& node) {
  std::vector<int> kept;
  for (int i = 0; i < node.output_count(); ++i) {
    if (IsUsed(node.output(i))) kept.push_back(i);
  }
  const auto matches_node = [&](const auto& branch) {
    return std::ssize(branch->outputs()) == node.output_count();
  };
  if (std::ssize(kept) == node.output_count() ||
      !std::ranges::all_of(node.subgraphs(), matches_node))
    return false;
  for (const auto& branch : node.subgraphs()) {
    std::vector<std::pair<Value*, Declaration>> outputs;
    outputs.reserve(kept.size());
    for (const int i : kept)
      outputs.emplace_back(branch->outputs()[i], branch->output_declaration(i));
    branch->ClearOutputs();
    for (auto& [value, declaration] : outputs) branch->AddOutput(value, std::move(declaration));
  }
  std::vector<Value*> old;
  old.reserve(kept.size());
  for (const int i : kept) old.push_back(node.output(i));
  node.TruncateOutputs(0);  // The values stay readable until the pass ends.
  for (Value* value : old) {
    Value* twin = node.AddOutput(value->name());
    if (value->declaration()) twin->set_declaration(*value->declaration());
    MoveUses(*value, twin);
  }
  return true;
}

bool TrimOutputs(Node& node) {
  if (node.Is("If")) return TrimIf(node);
  if (!HasTrait(node, trait::kOptionalOutputs)) return false;
  const int count = CountUpToLastUsedOutput(node);
  if (count >= node.output_count()) return false;
  node.TruncateOutputs(count);
  return true;
}

// Users come before producers, so one sweep is enough.
int64_t Sweep(Graph& graph) {
  int64_t changes = 0;
  std::vector<Node*> nodes = graph.nodes();
  std::ranges::reverse(nodes);
  for (Node* node : Prefetched(std::move(nodes))) {
    const std::vector<Value*> outputs = node->outputs();
    if (!outputs.empty() && std::ranges::none_of(outputs, IsUsed)) {
      graph.EraseNode(node);
      ++changes;
      continue;
    }
    changes += TrimOutputs(*node);
    for (const auto& subgraph : node->subgraphs()) changes += Sweep(*subgraph);
  }
  for (Value* initializer : graph.initializers()) {
    if (IsUsed(initializer) || initializer->is_input()) continue;
    graph.EraseInitializer(initializer);
    ++changes;
  }
  return changes;
}

}  // namespace

Pass RemoveDeadCodePass() {
  return {"remove-dead-code", "Remove nodes, outputs and initializers that nothing uses",
          [](Model& model, PassContext&) { return Sweep(model.graph()); }, /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
