#include "check/running/probe.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

bool IsReachable(const Graph& graph) {
  const Node* owner = graph.owner();
  return !owner ||
         (owner->Is("If") && owner->subgraphs().size() == 2 && IsReachable(owner->graph()));
}

Value* Copy(Value* value, Node* before = nullptr) {
  return GraphBuilder(value->graph(), before).AddNamed("probe", {"Identity"}, {value});
}

// Hands a value of a branch to the graph around it, through a new output of its If.
Value* Lift(Value* value, DataType type) {
  Node& owner = *value->graph().owner();
  const Tensor nothing =
      type == DataType::kString ? Tensor::FromStrings({0}, {}) : Tensor::FromBytes(type, {0}, "");
  for (const auto& branch : owner.subgraphs()) {
    Value* output =
        branch.get() == &value->graph()
            ? Copy(value)
            : GraphBuilder(*branch).AddNamed("probe", {"Constant", {{"value", nothing}}}, {});
    branch->AddOutput(output, {Type::OfTensor(type)});
  }
  return owner.AddOutput(owner.graph().model().FreshName("probe"));
}

}  // namespace

Probe MakeProbe(const Model& model, const std::vector<std::string>& names) {
  Probe probe{Clone(model)};
  Graph& main = probe.model->graph();
  absl::flat_hash_map<std::string, Value*> by_name;
  for (const Graph* graph : AllGraphs(main)) {
    if (!IsReachable(*graph)) continue;
    for (Value* value : DefinedValues(*graph)) by_name.try_emplace(value->name(), value);
  }
  // The types are settled before the graph changes.
  std::vector<std::pair<Value*, DataType>> wanted;
  ShapeAnalysis shapes;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto found = by_name.find(names[i]);
    if (found == by_name.end()) continue;
    const bool is_nested = found->second->graph().owner() != nullptr;
    const DataType type = is_nested ? shapes.Of(found->second).type : DataType::kUndefined;
    if (is_nested && type == DataType::kUndefined) continue;
    wanted.emplace_back(found->second, type);
    probe.indices.push_back(i);
  }
  main.ClearOutputs();
  Node* first = main.node_count() > 0 ? main.nodes().front() : nullptr;
  for (auto [value, type] : wanted) {
    while (value->graph().owner()) value = Lift(value, type);
    if (!value->producer()) value = Copy(value, first);
    main.AddOutput(value->is_graph_output() ? Copy(value) : value, {});
  }
  for (Node* node : main.nodes() | std::views::reverse) {
    const auto is_unused = [](const Value* output) { return output->uses().empty(); };
    if (std::ranges::all_of(node->outputs(), is_unused)) main.EraseNode(node);
  }
  return probe;
}

}  // namespace onnxmill::internal
