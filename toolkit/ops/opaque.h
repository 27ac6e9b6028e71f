#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "toolkit/ir/model.h"

// A node is opaque if the table of operators doesn't know all of it. Passes recognize operators by
// their domain and name, so a custom operator is safe from them. A node with a familiar name is
// not: merge-transposes would cancel a Transpose with an attribute `conjugate` like any other. So
// while a pass runs, the pass manager disguises such nodes as custom operators.
namespace onnxmill::internal {

// False for an element type from a newer onnx, and for kUndefined.
inline bool IsKnown(DataType type) { return TypeName(type) != TypeName(DataType::kUndefined); }

// The first attribute, input or output that the node's signature has no place for, as "attribute
// 'conjugate'". Empty if there is none, or no signature.
std::string UnknownPartOf(const Node& node);

// The nodes, outside functions, whose operator has a row in the table, but which have an unknown
// part, read or make an element type that we don't know, or are of an opset without that operator.
// None in a model past NewestOpset(), which no pattern rewrites.
std::vector<Node*> FindOpaqueNodes(const Model& model);

// For as long as it lives, these nodes are in a domain that no pass knows.
class ScopedDisguise {
 public:
  ScopedDisguise(Model& model, const std::vector<Node*>& nodes);
  ~ScopedDisguise();
  ScopedDisguise(const ScopedDisguise&) = delete;
  ScopedDisguise& operator=(const ScopedDisguise&) = delete;

 private:
  Model* model_;  // Null if there are no such nodes.
};

// The opposite, for code that must see every standard node, as a conversion of the opset must.
class ScopedReveal {
 public:
  explicit ScopedReveal(Model& model);
  ~ScopedReveal();
  ScopedReveal(const ScopedReveal&) = delete;
  ScopedReveal& operator=(const ScopedReveal&) = delete;

 private:
  std::vector<Node*> nodes_;
};

// The node's own domain, even while it is disguised.
std::string_view TrueDomain(const Node& node);

}  // namespace onnxmill::internal
