// Finds a matrix that is stored twice, once transposed, as exporters store a tied embedding. One
// copy stays, and a Transpose node, which runtimes fold as they load, stands in for the other.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/box.h"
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

// A hash that a matrix shares with its transpose: of the type, the two sizes in order of size, and
// two elements of the diagonal.
absl::StatusOr<size_t> TransposeInvariant(const Tensor& matrix) {
  const auto [shorter, longer] = std::ranges::minmax(matrix.dims());
  size_t hash = absl::HashOf(matrix.type(), shorter, longer);
  for (const int64_t place : {shorter / 2, shorter - 1}) {
    uint64_t element = 0;
    MILL_RETURN_IF_ERROR(matrix.ReadBox({.start = {place, place}, .extent = {1, 1}}, &element));
    hash = absl::HashOf(hash, element);
  }
  return hash;
}

// The matrices that could be the transpose of another. This spares most the sample that
// FindFirstCopies takes, which for a transpose is a read for each column.
absl::StatusOr<std::vector<Value*>> FindSuspects(Model& model) {
  std::vector<std::pair<Value*, size_t>> matrices;
  absl::flat_hash_map<size_t, int64_t> counts;
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (Value* value : Prefetched(graph->initializers())) {
      if (!IsCandidate(value)) continue;
      MILL_ASSIGN_OR_RETURN(const size_t hash, TransposeInvariant(*value->constant()));
      matrices.emplace_back(value, hash);
      ++counts[hash];
    }
  }
  std::vector<Value*> suspects;
  for (const auto& [value, hash] : matrices) {
    if (counts[hash] > 1) suspects.push_back(value);
  }
  return suspects;
}

// A table is read by row, so it is the copy to keep.
bool IsTable(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) { return use.node->Is("Gather"); });
}

void Tie(Value* copy, Value* kept) {
  Graph& graph = copy->graph();
  if (!kept->graph().Encloses(graph)) graph.model().graph().MoveInitializer(kept);
  for (const Use& use : copy->uses()) use.node->former_names.push_back(copy->name());
  ReplaceValue(copy, GraphBuilder(graph).AddNamed(copy->name(),
                                                  {"Transpose", {{"perm", Dims{1, 0}}}}, {kept}));
  graph.EraseInitializer(copy);
}

absl::StatusOr<int64_t> TieWeights(Model& model, PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const std::vector<Value*> values, FindSuspects(model));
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
  return {"tie-weights", "Store a matrix and its transposed copy once", TieWeights,
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
