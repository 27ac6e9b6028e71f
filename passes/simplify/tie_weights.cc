// Finds a matrix that is stored twice, once transposed, as exporters store a tied embedding. One
// copy stays, and a Transpose node, which runtimes fold as they load, stands in for the other.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

bool IsCandidate(const Value* value) {
  const Tensor* tensor = value->constant();
  return tensor && tensor->rank() == 2 && tensor->byte_size() >= kWeightBytes &&
         IsFloat(tensor->type()) && std::ranges::min(tensor->dims()) > 1 &&
         !value->is_graph_output();
}

// A table is read by row, so it is the copy to keep.
bool IsTable(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) { return use.node->Is("Gather"); });
}

void Tie(Value* copy, Value* kept) {
  Graph& graph = copy->graph();
  if (!kept->graph().Encloses(graph)) graph.model().graph().MoveInitializer(kept);
  for (const Use& use : copy->uses()) use.node->former_names.push_back(copy->name());
  ReplaceValue(copy, AddOperation(graph, {"Transpose", {{"perm", Dims{1, 0}}}}, {kept},
                                  copy->name(), nullptr));
  graph.EraseInitializer(copy);
}

absl::StatusOr<int64_t> Run(Model& model, PassContext& context) {
  std::vector<Value*> values;
  for (const Graph* graph : AllGraphs(model.graph()))
    std::ranges::copy_if(graph->initializers(), std::back_inserter(values), IsCandidate);
  std::vector<Tensor> tensors;
  tensors.reserve(2 * values.size());
  for (const Value* value : values) tensors.push_back(*value->constant());
  for (const Value* value : values) tensors.push_back(Transposed(*value->constant(), {1, 0}));
  MILL_ASSIGN_OR_RETURN(const std::vector<size_t> first,
                        FindFirstCopies(tensors, context.resources));

  int64_t changes = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t twin = first[values.size() + i];
    if (twin >= i || values[twin]->erased() || values[i]->erased()) continue;
    const bool keep_later = IsTable(*values[i]) && !IsTable(*values[twin]);
    Tie(values[keep_later ? twin : i], values[keep_later ? i : twin]);
    ++changes;
  }
  if (changes > 0) MILL_RETURN_IF_ERROR(SortNodes(model.graph()));
  return changes;
}

}  // namespace

Pass TieWeightsPass() {
  return {"tie-weights", "Store a matrix and its transposed copy once", Run, /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
