#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

// Lets users name nodes and weights by what they know. Exporters call a matrix `onnx::MatMul_306`
// or `val_48`; its owner calls it `encoder.layer.0.attention.self.query`.
namespace onnxmill::internal {

// The module that the dynamo exporter recorded for the node, if any.
std::string RecordedModule(const Node& node);

// The node's name, its module as PyTorch spells it, and the same for what was rewritten into it.
std::vector<std::string> NodeAliases(const Node& node);

// The weight's name, then the aliases of the nodes that use it, in any subgraph, directly or
// through Identity, Transpose, Cast, DequantizeLinear or a loop's inputs. None is listed twice.
std::vector<std::string> WeightAliases(const Value& weight);

// The nodes and weights that --exclude names. It knows the model as it was when it was made, so
// make one in each run of a pass.
class Selection {
 public:
  // Selects nothing.
  Selection() = default;
  // Each of `patterns` is valid RE2, and may match any part of an alias. One that matches nothing
  // is a ModelError.
  static absl::StatusOr<Selection> Make(const std::vector<std::string>& patterns,
                                        const Model& model);

  // An alias of the node matches, or the own name of a weight that it uses.
  bool Has(const Node& node) const { return nodes_.contains(&node); }
  // For an initializer: any of its aliases matches.
  bool Has(const Value& weight) const { return weights_.contains(&weight); }

 private:
  absl::flat_hash_set<const Node*> nodes_;
  absl::flat_hash_set<const Value*> weights_;
};

}  // namespace onnxmill::internal
