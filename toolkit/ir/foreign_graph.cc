#include "toolkit/ir/foreign_graph.h"

#include <algorithm>

namespace onnxmill::internal {

bool HasFixedName(const Value& value) {
  return (value.is_input() || value.is_graph_output()) && IsForeign(value.graph());
}

bool IsHidden(std::string_view name, const Graph& home, const Graph& reader) {
  for (const Graph* graph = &reader; graph != &home && graph->owner();
       graph = &graph->owner()->graph()) {
    if (!IsForeign(*graph)) continue;
    const auto hides = [&](const Value* it) { return it->name() == name && &it->graph() == graph; };
    if (std::ranges::any_of(graph->inputs(), hides) || std::ranges::any_of(graph->outputs(), hides))
      return true;
  }
  return false;
}

}  // namespace onnxmill::internal
