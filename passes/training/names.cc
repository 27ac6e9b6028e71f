#include "passes/training/names.h"

#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

Names::Names(Model& model) {
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (Value* value : DefinedValues(*graph)) values_.emplace(value->name(), value);
  }
}

absl::Status Names::Give(Value* value, const std::string& name) {
  Value*& holder = values_[name];
  if (holder && holder != value) {
    if (!holder->graph().owner() && (holder->is_input() || holder->is_graph_output())) {
      return ModelError("training needs the name '", name, "', which the model uses; free it with ",
                        "`onnxmill convert --rename`");
    }
    holder->set_name(value->graph().model().FreshName(name));
  }
  value->set_name(name);
  holder = value;
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
