// Renames values of the main graph, all at once, so two names can be swapped. An inner value that
// has a wanted name makes way; an input or an output does not.

#include "absl/container/flat_hash_set.h"
#include "passes/edit/edits.h"
#include "passes/edit/lookup.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

absl::StatusOr<int64_t> RenameValues(const EditOptions& options, Model& model, PassContext&) {
  std::vector<std::string> old_names;
  absl::flat_hash_set<std::string_view> wanted;
  for (const auto& [from, to] : options.renames) {
    old_names.push_back(from);
    wanted.insert(to);
  }
  MILL_ASSIGN_OR_RETURN(const std::vector<Value*> values, FindValues(model, old_names, "--rename"));
  for (size_t i = 0; i < values.size(); ++i) values[i]->set_name(options.renames[i].second);

  const absl::flat_hash_set<const Value*> renamed(values.begin(), values.end());
  for (Graph* graph : AllGraphs(model.graph())) {
    std::erase_if(graph->stray_declarations,
                  [&](const auto& stray) { return wanted.contains(stray.first); });
    for (Value* value : DefinedValues(*graph)) {
      if (!wanted.contains(value->name()) || renamed.contains(value) || HasFixedName(*value))
        continue;
      if (!graph->owner() && (value->is_input() || value->is_graph_output())) {
        return ModelError("--rename: an ", value->is_input() ? "input" : "output", " is called '",
                          value->name(), "' already; rename that too, or choose another name");
      }
      value->set_name(model.FreshName(value->name()));
    }
  }
  return std::ssize(values);
}

}  // namespace onnxmill::internal
