#include "toolkit/ir/edit.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/model.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

bool IsUnused(const Node& node) {
  for (int i = node.output_count() - 1; i >= 0; --i) {
    if (node.output(i) && !node.output(i)->uses().empty()) return false;
  }
  return true;
}

// `computed` is indexed by Value::id.
bool IsSorted(const Graph& graph, std::vector<bool>& computed) {
  const auto is_ready = [&](const Value* value) {
    return !value || !value->producer() || computed[value->id()];
  };
  for (const Node* node : Prefetched(graph.nodes())) {
    if (!std::ranges::all_of(node->inputs(), is_ready)) return false;
    for (const auto& subgraph : node->subgraphs()) {
      if (!IsSorted(*subgraph, computed)) return false;
    }
    for (int i = 0; i < node->output_count(); ++i) {
      if (node->output(i)) computed[node->output(i)->id()] = true;
    }
  }
  return std::ranges::all_of(graph.outputs(), is_ready);
}

// A depth-first walk with a stack of its own, since chains can be millions of nodes long.
absl::Status SortOneGraph(Graph& graph) {
  enum class State : char { kWaiting, kOpen, kPlaced };
  const std::vector<Node*> nodes = graph.nodes();
  absl::flat_hash_map<const Node*, State> states;
  states.reserve(nodes.size());
  std::vector<Node*> stack(nodes.rbegin(), nodes.rend());
  while (!stack.empty()) {
    Node* node = stack.back();
    const State state = states[node];
    if (state != State::kWaiting) {
      if (state == State::kOpen) graph.MoveNode(node, nullptr);
      states[node] = State::kPlaced;
      stack.pop_back();
      continue;
    }
    states[node] = State::kOpen;
    const std::vector<Value*> needed = Dependencies(*node);
    for (auto value = needed.rbegin(); value != needed.rend(); ++value) {
      Node* producer = (*value)->producer();
      if (!producer || &producer->graph() != &graph) continue;
      if (states[producer] == State::kOpen) {
        return ModelError("the graph has a cycle through ", Describe(*producer));
      }
      if (states[producer] == State::kWaiting) stack.push_back(producer);
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool ReplacingNeedsIdentity(const Value& old, const Value& replacement) {
  return old.is_graph_output() &&
         (!old.producer() || !replacement.producer() || replacement.is_graph_output() ||
          &replacement.graph() != &old.graph());
}

void ReplaceValue(Value* old, Value* replacement) {
  if (old == replacement) return;
  // An input or an initializer that is an output too keeps that one use, and with it its name.
  Value* exported = old;
  if (old->is_graph_output() && old->producer()) {
    Graph& graph = old->graph();
    exported = ReplacingNeedsIdentity(*old, *replacement)
                   ? graph.AddNode({"Identity"}, {replacement})->AddOutput(old->name())
                   : replacement;
    exported->set_name(old->name());
    old->set_name(graph.model().FreshName(old->name()));
  }
  for (const Use use : std::vector(old->uses())) {
    const bool is_own_output = use.node == &old->graph().exit();
    use.node->SetInput(use.index, is_own_output ? exported : replacement);
  }
}

void MoveUses(const Value& from, Value* to) {
  for (const Use use : std::vector(from.uses())) use.node->SetInput(use.index, to);
}

void EraseIfUnused(Value* value, absl::FunctionRef<void(const Node&)> erasing,
                   absl::FunctionRef<void(Value*)> lost_use) {
  for (std::vector<Value*> pending = {value}; !pending.empty();) {
    Value* next = pending.back();
    pending.pop_back();
    if (next->erased()) continue;
    Node* producer = next->producer();
    if (!next->uses().empty() || next->is_input() || (producer && !IsUnused(*producer))) {
      if (next != value) lost_use(next);
    } else if (producer) {
      const std::vector<Value*> read = Dependencies(*producer);
      pending.insert(pending.end(), read.begin(), read.end());
      erasing(*producer);
      producer->graph().EraseNode(producer);
    } else {
      next->graph().EraseInitializer(next);
    }
  }
}

void EraseIfUnused(Value* value) {
  EraseIfUnused(value, [](const Node&) {}, [](Value*) {});
}

absl::Status SortNodes(Graph& graph) {
  if (std::vector<bool> computed(graph.model().value_id_limit()); IsSorted(graph, computed)) {
    return absl::OkStatus();
  }
  for (Graph* each : AllGraphs(graph)) MILL_RETURN_IF_ERROR(SortOneGraph(*each));
  return absl::OkStatus();
}

void MakeNamesUnique(Model& model) {
  absl::flat_hash_set<std::string_view> value_names;
  absl::flat_hash_set<std::string_view> node_names;
  const std::vector<Graph*> graphs = AllGraphs(model.graph());
  value_names.reserve(model.graph().node_count());
  node_names.reserve(model.graph().node_count());
  absl::flat_hash_set<std::string_view> fixed_names;
  for (const Graph* graph : graphs) {
    for (const Value* value : IsForeign(*graph) ? DefinedValues(*graph) : std::vector<Value*>()) {
      if (HasFixedName(*value)) fixed_names.insert(value->name());
    }
  }
  for (Graph* graph : graphs) {
    for (Value* value : Prefetched(DefinedValues(*graph))) {
      if (HasFixedName(*value)) continue;
      const bool makes_way = graph->owner() && fixed_names.contains(value->name());
      if (!makes_way && value_names.insert(value->name()).second) continue;
      value->set_name(model.FreshName(value->name()));
    }
    for (Node* node : Prefetched(graph->nodes())) {
      if (node->name().empty() || node_names.insert(node->name()).second) continue;
      node->set_name(model.FreshName(node->name()));
    }
  }
}

}  // namespace onnxmill::internal
