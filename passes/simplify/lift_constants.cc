// Turns Constant nodes into initializers, the one form of constant that other passes know. A sparse
// Constant stays. A model of IR version 3, whose initializers must be inputs, moves to version 4.

#include "passes/opset/ir_version.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

std::optional<StoredTensor> ValueOf(const Node& node) {
  StoredTensor stored{.tensor = ValueOfConstant(node)};
  if (!stored.tensor || !node.output()) return std::nullopt;
  if (const Attribute& value = node.attributes()[0]; value.kind == Attribute::Kind::kTensor)
    stored.metadata = value.tensors[0].metadata;
  return stored;
}

// An initializer may be a graph's output, but not every runtime or checker takes that, so an
// Identity gives the output its name.
void Lift(Node& node, StoredTensor tensor) {
  Graph& graph = node.graph();
  Value* old = node.output();
  std::string name = old->is_graph_output() ? graph.model().FreshName(old->name()) : old->name();
  ReplaceValue(old, graph.AddInitializer(std::move(name), std::move(tensor)));
  graph.EraseNode(&node);
}

absl::StatusOr<int64_t> LiftConstants(Model& model, PassContext&) {
  int64_t changes = AllowPlainInitializers(model);
  for (Node* node : Prefetched(AllNodes(model.graph()))) {
    if (auto tensor = ValueOf(*node)) {
      Lift(*node, *std::move(tensor));
      ++changes;
    }
  }
  return changes;
}

}  // namespace

Pass LiftConstantsPass() {
  return {"lift-constants", "Turn Constant nodes into initializers", LiftConstants};
}

}  // namespace onnxmill::internal
