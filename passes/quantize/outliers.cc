#include "passes/quantize/outliers.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

bool IsLanguageModel(const Model& model) {
  absl::flat_hash_set<Dims> tables;
  absl::flat_hash_map<const Node*, Dims> products;
  for (const Weight& weight : FindWeights(model)) {
    if (weight.tensor.rank() != 2) continue;
    for (const WeightUse& use : weight.uses) {
      Dims dims = weight.Matrix().dims();
      if (use.crosswise) std::ranges::reverse(dims);
      if (use.kind == WeightUse::Kind::kLookup && dims[1] > dims[0]) tables.insert(dims);
      if (use.kind == WeightUse::Kind::kProduct) products[use.node] = dims;
    }
  }
  if (products.size() < 2) return false;  // No layer could make such values.
  for (const Node* node : AllNodes(model.graph()) | std::views::reverse) {
    if (const auto found = products.find(node); found != products.end())
      return tables.contains(found->second);
  }
  return false;
}

// The result of a product, or the part of one, that `value` is an elementwise function of. Null if
// there is none within a few nodes.
const Value* SourceOf(const Value* value) {
  constexpr int kMostNodes = 12;
  for (int i = 0; i < kMostNodes && value && value->producer(); ++i) {
    const Node& node = *value->producer();
    if (HasTrait(node, trait::kMatrixProduct) || node.IsAnyOf({"Slice", "Split"})) return value;
    if (!HasTrait(node,
                  trait::kUnary | trait::kBroadcasts | trait::kLikeInput | trait::kReshapes) ||
        OperatorOf(node).category == Category::kNormalizes)
      break;
    value = node.input(node.input(0)->constant() ? 1 : 0);
  }
  return nullptr;
}

// A Gelu that is spelled out multiplies two functions of the same result.
bool IsGated(const Value* input) {
  const Node* node = input ? input->producer() : nullptr;
  while (node && (IsReshaping(*node) || node->Is("Cast"))) node = node->input(0)->producer();
  if (!node || !node->Is("Mul")) return false;
  const Value* gate = SourceOf(node->input(0));
  const Value* gated = SourceOf(node->input(1));
  return gate && gated && gate != gated;
}

}  // namespace

std::vector<Weight*> FindWeightsWithOutliers(const Model& model,
                                             const std::vector<Weight*>& weights) {
  const bool is_language_model = IsLanguageModel(model);
  std::vector<Weight*> found;
  std::ranges::copy_if(weights, std::back_inserter(found), [&](const Weight* weight) {
    return std::ranges::any_of(weight->uses, [&](const WeightUse& use) {
      return ActivationOf(use) && (is_language_model || IsGated(ActivationOf(use)));
    });
  });
  return found;
}

}  // namespace onnxmill::internal
