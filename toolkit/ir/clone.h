#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Copies parts of graphs, within a model or into another, remembering which value became which.
// Tensors are shared. Nodes must be copied in running order.
class Cloner {
 public:
  enum class Naming { kKeep, kFresh };
  explicit Cloner(Naming naming) : naming_(naming) {}

  // Makes copies read `to` where the original read `from`. A null `to` omits the input.
  void Map(const Value* from, Value* to) { copies_[from] = to; }
  // A value that was neither mapped nor copied stands for itself, which suits captures.
  Value* Lookup(Value* original) const;

  Value* CopyInitializer(const Value& initializer, Graph& into);
  // Subgraphs are copied too. A null `before` stands for the end.
  Node* CopyNode(const Node& node, Graph& into, Node* before);
  // `into` must be empty.
  void CopyGraph(const Graph& graph, Graph& into);

 private:
  std::string NameFor(const std::string& name, const Graph& into) const;
  Value* Register(const Value& original, Value* copy);
  void CopyOperands(const Node& node, Node& copy);

  Naming naming_;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

// A snapshot, at the cost of the graph alone.
std::unique_ptr<Model> Clone(const Model& model);

}  // namespace onnxmill::internal
