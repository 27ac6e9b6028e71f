#include "toolkit/ops/opaque.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

// Goes before a disguised node's own domain.
constexpr std::string_view kDisguise = "onnxmill.opaque:";

void Disguise(const std::vector<Node*>& nodes) {
  for (Node* node : nodes) node->operation().domain.insert(0, kDisguise);
}

std::vector<Node*> Reveal(Model& model) {
  std::vector<Node*> nodes = AllNodes(model.graph());
  std::erase_if(nodes, [](const Node* node) { return !node->domain().starts_with(kDisguise); });
  for (Node* node : nodes) node->operation().domain.erase(0, kDisguise.size());
  return nodes;
}

bool IsUnknown(DataType type) { return type != DataType::kUndefined && !IsKnown(type); }

bool IsDeclaredUnknown(const Value& value) {
  if (value.initializer()) return IsUnknown(value.initializer()->tensor.type());
  return value.declaration() && IsUnknown(value.declaration()->type.innermost().element);
}

// As the `to` of a Cast does, or the `value` of a Constant.
bool NamesUnknownType(const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (attribute.kind == Attribute::Kind::kInt && (name == "to" || name.ends_with("dtype")))
    return std::ranges::any_of(attribute.ints,
                               [](int64_t it) { return IsUnknown(static_cast<DataType>(it)); });
  return std::ranges::any_of(attribute.tensors,
                             [](const StoredTensor& it) { return IsUnknown(it.tensor.type()); });
}

// Follows unknown element types from where a model states them, along the type variables.
class UnknownTypes {
 public:
  // Whether the node has an operand of such a type. Takes the nodes in running order.
  bool Visit(const Node& node, const Signature& signature) {
    const bool names_one = std::ranges::any_of(node.attributes(), NamesUnknownType);
    std::vector<std::string_view> variables;
    for (int i = 0; i < node.input_count(); ++i) {
      const Value* input = node.input(i);
      if (input && (IsDeclaredUnknown(*input) || results_.contains(input)))
        variables.push_back(signature.input(i)->type_variable);
    }
    bool has_one = names_one || !variables.empty();
    for (int i = 0; i < node.output_count(); ++i) {
      const Value* output = node.output(i);
      if (output && (names_one || IsDeclaredUnknown(*output) ||
                     std::ranges::count(variables, signature.output(i)->type_variable) > 0)) {
        results_.insert(output);
        has_one = true;
      }
    }
    return has_one;
  }

 private:
  absl::flat_hash_set<const Value*> results_;
};

std::string UnknownPart(const Node& node, const Signature& signature) {
  for (const Attribute& attribute : node.attributes()) {
    // onnx's checker leaves names with two underscores to tools.
    if (!attribute.name.starts_with("__") &&
        std::ranges::count(signature.attributes, attribute.name, &Signature::Parameter::name) == 0)
      return absl::StrCat("attribute '", attribute.name, "'");
  }
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.input(i) && !signature.input(i)) return absl::StrCat("input ", i);
  }
  for (int i = 0; i < node.output_count(); ++i) {
    if (node.output(i) && !signature.output(i)) return absl::StrCat("output ", i);
  }
  return "";
}

}  // namespace

std::string UnknownPartOf(const Node& node) {
  const Signature* signature = SignatureOf(node);
  return signature ? UnknownPart(node, *signature) : "";
}

std::vector<Node*> FindOpaqueNodes(const Model& model) {
  std::vector<Node*> opaque;
  if (model.opset() > NewestOpset()) return opaque;
  UnknownTypes types;
  for (Node* node : Prefetched(AllNodes(model.graph()))) {
    const Signature* signature = SignatureOf(*node);
    if (signature ? !UnknownPart(*node, *signature).empty() || types.Visit(*node, *signature)
                  : FindOperator(node->op_type(), node->domain()) != nullptr)
      opaque.push_back(node);
  }
  return opaque;
}

ScopedDisguise::ScopedDisguise(Model& model, const std::vector<Node*>& nodes)
    : model_(nodes.empty() ? nullptr : &model) {
  Disguise(nodes);
}

// The pass may have erased or copied some, so they are looked for anew.
ScopedDisguise::~ScopedDisguise() {
  if (model_) Reveal(*model_);
}

ScopedReveal::ScopedReveal(Model& model) : nodes_(Reveal(model)) {}

// An erased node stays writable until the pass ends.
ScopedReveal::~ScopedReveal() { Disguise(nodes_); }

std::string_view TrueDomain(const Node& node) {
  return absl::StripPrefix(node.domain(), kDisguise);
}

}  // namespace onnxmill::internal
