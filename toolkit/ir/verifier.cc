#include "toolkit/ir/verifier.h"

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/prefetch.h"

namespace onnxmill::internal {
namespace {

// Names are read only if two of their hashes are equal.
absl::Status CheckNames(const std::vector<const Value*>& values,
                        const std::vector<uint64_t>& hashes) {
  if (absl::flat_hash_set<uint64_t>(hashes.begin(), hashes.end()).size() == hashes.size())
    return absl::OkStatus();
  absl::flat_hash_set<std::string_view> names;
  for (const Value* value : values) {
    if (!names.insert(value->name()).second)
      return ModelError("'", value->name(), "' is defined twice");
  }
  return absl::OkStatus();
}

class Verifier {
 public:
  explicit Verifier(const Model& model) : visible_(model.value_id_limit()) {}

  absl::Status Check(const Graph& graph, const std::vector<Opset>& opsets) {
    Scope scope;
    for (const Value* input : graph.inputs()) MILL_RETURN_IF_ERROR(Define(*input, scope));
    for (const Value* initializer : graph.initializers()) {
      if (!initializer->is_input()) MILL_RETURN_IF_ERROR(Define(*initializer, scope));
    }
    for (const Node* node : Prefetched(graph.nodes())) {
      MILL_RETURN_IF_ERROR(CheckInputs(*node));
      MILL_RETURN_IF_ERROR(CheckOperation(*node, opsets));
      for (const auto& subgraph : node->subgraphs()) MILL_RETURN_IF_ERROR(Check(*subgraph, opsets));
      for (int i = 0; i < node->output_count(); ++i) {
        if (node->output(i)) MILL_RETURN_IF_ERROR(Define(*node->output(i), scope));
      }
    }
    MILL_RETURN_IF_ERROR(CheckNames(scope.values, scope.name_hashes));
    MILL_RETURN_IF_ERROR(CheckInputs(graph.exit()));
    for (const int64_t id : scope.ids) visible_[id] = false;
    return absl::OkStatus();
  }

 private:
  struct Scope {
    std::vector<const Value*> values;
    std::vector<uint64_t> name_hashes;
    std::vector<int64_t> ids;
  };

  absl::Status Define(const Value& value, Scope& scope) {
    if (value.name().empty()) return ModelError("an input or initializer has no name");
    scope.values.push_back(&value);
    scope.name_hashes.push_back(value.name_hash());
    scope.ids.push_back(value.id());
    visible_[value.id()] = true;
    return absl::OkStatus();
  }

  absl::Status CheckInputs(const Node& node) const {
    for (const Value* input : node.inputs()) {
      if (!input && node.is_exit()) return ModelError("one of ", Describe(node), " is missing");
      if (input && (input->id() >= std::ssize(visible_) || !visible_[input->id()])) {
        return ModelError(Describe(node), " reads '", input->name(), "', which is ",
                          input->erased() ? "erased" : "not defined before it");
      }
    }
    return absl::OkStatus();
  }

  static absl::Status CheckOperation(const Node& node, const std::vector<Opset>& opsets) {
    if (OpsetVersion(opsets, node.domain()) == 0) {
      return ModelError(Describe(node), " is of domain '", node.domain(),
                        "', which opset_import does not list");
    }
    for (const Attribute& attribute : node.attributes()) {
      if (!attribute.holds_graphs()) continue;
      for (const int64_t index : attribute.ints) {
        if (index < std::ssize(node.subgraphs())) continue;
        return ModelError(Describe(node), " lacks the graph of attribute '", attribute.name, "'");
      }
    }
    return absl::OkStatus();
  }

  std::vector<bool> visible_;
};

}  // namespace

absl::Status VerifyStructure(const Model& model) {
  Verifier verifier(model);
  MILL_RETURN_IF_ERROR(verifier.Check(model.graph(), model.opsets));
  for (const Function& function : model.functions) {
    std::vector<Opset> opsets = function.opsets;
    opsets.insert(opsets.end(), model.opsets.begin(), model.opsets.end());
    MILL_RETURN_IF_ERROR(InContext(absl::StrCat("function '", function.name, "'"),
                                   verifier.Check(*function.body, opsets)));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
