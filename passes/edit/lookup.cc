#include "passes/edit/lookup.h"

#include "absl/container/flat_hash_map.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

absl::Status ExplainAbsence(const Model& model, const std::string& name) {
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (const Value* value : DefinedValues(*graph)) {
      if (value->name() != name) continue;
      return ModelError("'", name, "' lies inside ", Describe(*graph->owner()),
                        "; name a value of the main graph");
    }
  }
  for (const Node* node : model.graph().nodes()) {
    if (node->name() != name) continue;
    return ModelError("'", name, "' is a node, not a value; its outputs are ",
                      QuoteNames(node->outputs()));
  }
  return ModelError("no value is called '", name, "'; the inputs are ",
                    QuoteNames(model.graph().inputs()), " and the outputs are ",
                    QuoteNames(model.graph().outputs()));
}

}  // namespace

absl::StatusOr<std::vector<Value*>> FindValues(const Model& model,
                                               const std::vector<std::string>& names,
                                               std::string_view flag) {
  absl::flat_hash_map<std::string_view, Value*> by_name;
  for (Value* value : DefinedValues(model.graph())) by_name[value->name()] = value;
  std::vector<Value*> values;
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) return InContext(flag, ExplainAbsence(model, name));
    values.push_back(found->second);
  }
  return values;
}

std::string QuoteNames(const std::vector<std::string>& names) {
  constexpr size_t kMaxListed = 8;
  std::string text;
  for (size_t i = 0; i < names.size() && i < kMaxListed; ++i)
    absl::StrAppend(&text, i > 0 ? ", '" : "'", names[i], "'");
  if (names.size() > kMaxListed)
    absl::StrAppend(&text, " and ", names.size() - kMaxListed, " more");
  return names.empty() ? "none" : text;
}

std::string QuoteNames(const std::vector<Value*>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name());
  return QuoteNames(names);
}

}  // namespace onnxmill::internal
