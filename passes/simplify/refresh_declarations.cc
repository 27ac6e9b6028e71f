// Rewrites the value_info that the model has from what is proven, since runtimes trust it and it
// may be stale. It adds none, and keeps a shape of which nothing is proven, as after a custom
// operator. Inputs and outputs stay as they are, but for a size that is negative or proven wrong.
// Domains that nothing uses leave opset_import.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opaque.h"

namespace onnxmill::internal {
namespace {

// A size that is an expression over the inputs' named dimensions goes by that expression. A name
// is only a label, so it comes from the usual shapes, in which more sizes have the same.
Type ProvenType(const Facts& facts, const Facts& usual) {
  Type type = facts.ToType();
  for (int axis = 0; type.shape && axis < facts.rank(); ++axis) {
    if (facts.dim(axis).constant() || usual.rank() != facts.rank()) continue;
    std::string expression = usual.dim(axis).ToString();
    if (!usual.dim(axis).constant() && expression.find('?') == std::string::npos)
      (*type.shape)[axis].name = std::move(expression);
  }
  return type;
}

// Some exporters write -1 for a dynamic size, which onnx's inference then takes at its word.
void ForgetNegativeSizes(Type& type) {
  auto& shape = type.innermost().shape;
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    if ((*shape)[axis].size.value_or(0) < 0) (*shape)[axis].size.reset();
  }
}

bool RefreshValue(Value& value, PassContext& context) {
  Declaration* declaration = value.declaration();
  if (!declaration || value.sparse_initializer()) return false;
  Type type = declaration->type;
  if (!value.is_input() && context.shapes.Of(&value).type != DataType::kUndefined) {
    ShapeAnalysis& usual = context.usual_shapes.For(value.graph().model().graph());
    type = ProvenType(context.shapes.Of(&value), usual.Of(&value));
    if (!type.shape && value.producer() && !value.producer()->is_standard())
      type.shape = declaration->type.shape;
  }
  ForgetNegativeSizes(type);
  return std::exchange(declaration->type, type) != type;
}

bool CorrectOutput(Type& type, const Facts& facts) {
  const Type before = type;
  ForgetNegativeSizes(type);
  if (type.kind == Type::Kind::kTensor && type.shape && facts.shape) {
    if (std::ssize(*type.shape) != facts.rank()) type.shape = facts.ToType().shape;
    for (int axis = 0; type.shape && axis < facts.rank(); ++axis) {
      std::optional<int64_t>& size = (*type.shape)[axis].size;
      if (size && NeverEqual(*size, facts.dim(axis))) size = facts.dim(axis).constant();
    }
  }
  return type != before;
}

int64_t DropUnusedOpsets(Model& model) {
  absl::flat_hash_set<std::string_view> used;
  for (const Function& function : model.functions) used.insert(function.domain);
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : Prefetched(graph->nodes())) used.insert(TrueDomain(*node));
  }
  if (model.opset() == 0) return 0;
  return std::erase_if(model.opsets, [&](const Opset& it) {
    return !IsStandardDomain(it.domain) && !used.contains(it.domain);
  });
}

absl::StatusOr<int64_t> RefreshDeclarations(Model& model, PassContext& context) {
  int64_t changes = DropUnusedOpsets(model);
  for (Graph* graph : AllGraphs(model.graph())) {
    // Those of a foreign graph are needed, and the pass manager keeps them current.
    if (!IsForeign(*graph)) changes += std::ssize(std::exchange(graph->stray_declarations, {}));
    for (Value* value : Prefetched(DefinedValues(*graph))) changes += RefreshValue(*value, context);
    for (int i = 0; i < std::ssize(graph->outputs()); ++i) {
      changes +=
          CorrectOutput(graph->output_declaration(i).type, context.shapes.Of(graph->outputs()[i]));
    }
  }
  return changes;
}

}  // namespace

Pass RefreshDeclarationsPass() {
  return {"refresh-declarations", "Bring value_info and opset_import up to date",
          RefreshDeclarations,
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
