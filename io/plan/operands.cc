#include "io/plan/operands.h"

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal::io {

std::vector<bool> FindInferenceOperands(const Model& model, const FunctionIndex& functions) {
  // What a value turns out to be once calls are inlined and copies removed, as a runtime does.
  absl::flat_hash_map<const Value*, std::vector<const Value*>> origins;
  std::vector<const Value*> pending;
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : Prefetched(graph->nodes())) {
      const InputSet sizes = OperatorOf(*node).inputs.sizes;
      for (int i = 0; i < node->input_count(); ++i) {
        if (Contains(sizes, i)) pending.push_back(node->input(i));
      }
      if (node->IsAnyOf({"Identity", "Cast"})) origins[node->output()].push_back(node->input(0));
      const Function* callee = functions.Callee(*node);
      if (!callee) continue;
      const Graph& body = *callee->body;
      for (int i = 0; i < node->input_count() && i < std::ssize(body.inputs()); ++i) {
        origins[body.inputs()[i]].push_back(node->input(i));
      }
      for (int i = 0; i < node->output_count(); ++i) {
        origins[node->output(i)].push_back(body.exit().input(i));
      }
    }
  }
  std::vector<bool> is_read(model.value_id_limit());
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value || is_read[value->id()]) continue;
    is_read[value->id()] = true;
    if (const auto found = origins.find(value); found != origins.end()) {
      pending.insert(pending.end(), found->second.begin(), found->second.end());
    }
  }
  return is_read;
}

}  // namespace onnxmill::internal::io
