// Rewrites the value_info that the model has from what is proven, since runtimes trust it and it
// may be stale. It adds none, and keeps a shape of which nothing is proven, as after a custom
// operator. Inputs and outputs stay as they are. Domains that nothing uses leave opset_import.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// A size that is an expression over the inputs' named dimensions goes by that expression.
Type ProvenType(const Facts& facts) {
  Type type = facts.ToType();
  for (int axis = 0; type.shape && axis < facts.rank(); ++axis) {
    std::string expression = facts.dim(axis).ToString();
    if (!facts.dim(axis).constant() && expression.find('?') == std::string::npos)
      (*type.shape)[axis].name = std::move(expression);
  }
  return type;
}

bool Refresh(Value& value, ShapeAnalysis& shapes) {
  Declaration* declaration = value.declaration();
  if (!declaration || value.is_input() || value.sparse_initializer()) return false;
  const Facts& facts = shapes.Of(&value);
  if (facts.type == DataType::kUndefined) return false;
  Type type = ProvenType(facts);
  if (!type.shape && value.producer() && !value.producer()->is_standard())
    type.shape = declaration->type.shape;
  return std::exchange(declaration->type, type) != type;
}

int64_t DropUnusedOpsets(Model& model) {
  absl::flat_hash_set<std::string_view> used;
  for (const Function& function : model.functions) used.insert(function.domain);
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) used.insert(node->domain());
  }
  if (model.opset() == 0) return 0;
  return std::erase_if(model.opsets, [&](const Opset& it) {
    return !IsStandardDomain(it.domain) && !used.contains(it.domain);
  });
}

absl::StatusOr<int64_t> Run(Model& model, PassContext& context) {
  int64_t changes = DropUnusedOpsets(model);
  for (Graph* graph : AllGraphs(model.graph())) {
    changes += std::ssize(std::exchange(graph->stray_declarations, {}));
    for (Value* value : DefinedValues(*graph)) changes += Refresh(*value, context.shapes);
  }
  return changes;
}

}  // namespace

Pass RefreshDeclarationsPass() {
  return {"refresh-declarations", "Bring value_info and opset_import up to date", Run,
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
