// Keeps one initializer for each distinct content, at any depth. Large ones are compared on disk,
// and move to the main graph when subgraphs share them. Small ones merge within their own graph
// only, since shape inference can't read across scopes.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

// Users who select a weight by its name keep finding it through the nodes that read it.
void Merge(Value* copy, Value* first) {
  if (copy->constant()->rank() >= 2) {
    for (const Use& use : copy->uses()) use.node->former_names.push_back(copy->name());
  }
  if (!first->graph().Encloses(copy->graph()))
    first->graph().model().graph().MoveInitializer(first);
  ReplaceValue(copy, first);
  copy->graph().EraseInitializer(copy);
}

// A recipe that only rearranges is cheap to sample. Any other may have to read its whole source,
// and is equal to another only when their descriptions are.
bool IsCheapToRead(const Tensor& tensor) {
  const Recipe* recipe = tensor.recipe();
  return !recipe || (recipe->effect() != Recipe::Effect::kSearches &&
                     std::ranges::all_of(recipe->description().operands, IsCheapToRead));
}

absl::StatusOr<int64_t> MergeConstants(Model& model, PassContext& context) {
  int64_t changes = 0;
  absl::flat_hash_map<std::pair<const Graph*, Tensor>, Value*> by_description;
  std::vector<Value*> large;
  std::vector<Tensor> contents;
  for (Graph* graph : AllGraphs(model.graph())) {
    for (Value* value : Prefetched(graph->initializers())) {
      if (!value->constant() || value->is_graph_output()) continue;
      Tensor tensor = *value->constant();
      const bool is_small = tensor.byte_size() < kWeightBytes;
      if (is_small && !tensor.buffer() && !tensor.strings() && IsCheapToRead(tensor)) {
        MILL_ASSIGN_OR_RETURN(tensor, tensor.InMemory());
      }
      const auto [entry, is_new] =
          by_description.try_emplace({is_small ? graph : nullptr, tensor}, value);
      if (!is_new) {
        Merge(value, entry->second);
        ++changes;
      } else if (!is_small && IsCheapToRead(tensor)) {
        large.push_back(value);
        contents.push_back(std::move(tensor));
      }
    }
  }
  MILL_ASSIGN_OR_RETURN(const std::vector<size_t> first,
                        FindFirstCopies(contents, context.resources));
  for (size_t i = 0; i < large.size(); ++i) {
    if (first[i] == i) continue;
    Merge(large[i], large[first[i]]);
    ++changes;
  }
  return changes;
}

}  // namespace

Pass MergeConstantsPass() {
  return {"merge-constants", "Store equal initializers once, by content", MergeConstants,
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
