// Turns Constant nodes into initializers, the one form of constant that other passes know. A sparse
// Constant stays. A model of IR version 3, whose initializers must be inputs, moves to version 4.

#include "passes/opset/ir_version.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

std::optional<StoredTensor> ValueOf(const Node& node) {
  using Kind = Attribute::Kind;
  if (!node.Is("Constant") || node.attributes().size() != 1 || !node.output()) return std::nullopt;
  const Attribute& value = node.attributes()[0];
  switch (value.kind) {
    case Kind::kTensor:
      return StoredTensor{.tensor = value.tensors[0].tensor, .metadata = value.tensors[0].metadata};
    case Kind::kInt:
      return StoredTensor{MakeInts(value.ints).Reshaped({})};
    case Kind::kInts:
      return StoredTensor{MakeInts(value.ints)};
    case Kind::kFloat:
    case Kind::kFloats:
      return StoredTensor{MakeTensor(
          DataType::kFloat, value.kind == Kind::kFloat ? Dims() : Dims{std::ssize(value.floats)},
          {value.floats.begin(), value.floats.end()})};
    case Kind::kString:
    case Kind::kStrings:
      return StoredTensor{Tensor::FromStrings(
          value.kind == Kind::kString ? Dims() : Dims{std::ssize(value.strings)}, value.strings)};
    default:
      return std::nullopt;
  }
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

absl::StatusOr<int64_t> Run(Model& model, PassContext&) {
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
  return {"lift-constants", "Turn Constant nodes into initializers", Run};
}

}  // namespace onnxmill::internal
