#include "passes/quantize/vocabulary.h"

#include <algorithm>

#include "passes/quantize/blocks.h"
#include "passes/quantize/lowering.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// No layer is so much longer than it is wide.
constexpr int64_t kFewestTokens = 8192;
constexpr int64_t kFewestTokensPerChannel = 12;
constexpr int64_t kTokensPerFrequentToken = 8;

bool IsVocabulary(const Weight& weight) {
  if (!weight.IsMatrix() || weight.HasCrosswiseUse() || weight.Has(Kind::kAttention) ||
      weight.tensor.type() == DataType::kBfloat16) {
    return false;
  }
  const Dims dims = weight.Matrix().dims();
  return dims[1] >= std::max(kFewestTokens, kFewestTokensPerChannel * dims[0]);
}

class Halves {
 public:
  explicit Halves(const Weight& weight)
      : weight_(weight),
        table_(Turned(weight.Matrix())),
        tokens_(table_.dims()[0]),
        frequent_tokens_(tokens_ / kTokensPerFrequentToken) {}

  Tensor frequent() const { return Sliced(table_, 0, 0, frequent_tokens_); }

  absl::Status LowerProduct(const WeightUse& use, Lowering& lowering) const {
    return lowering.ReplaceProduct(
        weight_, use, /*takes_bias=*/false, [&](Patch& patch, Ref input, Ref) {
          const auto product = [&](Ref table) {
            return patch.Add({"MatMul"}, {input, AddTransposeIf(true, patch, table)});
          };
          return patch.Add({"Concat", {{"axis", -1}}},
                           {product(AddFrequent(patch)), product(AddRare(patch))});
        });
  }

  absl::Status LowerLookup(const WeightUse& use, Lowering& lowering) const {
    Patch patch;
    const auto number = [&](int64_t it) {
      return patch.Scalar(DataType::kInt64, static_cast<double>(it));
    };
    const Ref zero = number(0), count = number(frequent_tokens_);
    Ref ids = patch.Add({"Cast", {{"to", DataType::kInt64}}}, {use.node->input(1)});
    // A negative id counts from the end.
    ids = patch.Add({"Where"}, {patch.Add({"Less"}, {ids, zero}),
                                patch.Add({"Add"}, {ids, number(tokens_)}), ids});
    const Ref is_frequent = patch.Add({"Less"}, {ids, count});
    const Ref frequent_ids = patch.Add({"Where"}, {is_frequent, ids, zero});
    const Ref rare_ids =
        patch.Add({"Where"}, {is_frequent, zero, patch.Add({"Sub"}, {ids, count})});
    patch.Replace(use.node->output(),
                  patch.Add({"Where"},
                            {AddWithAxes(patch, lowering.opset(), {"Unsqueeze"}, is_frequent, {-1}),
                             patch.Add({"Gather"}, {AddFrequent(patch), frequent_ids}),
                             patch.Add({"Gather"}, {AddRare(patch), rare_ids})}));
    return lowering.Commit(std::move(patch), *use.node);
  }

 private:
  Ref AddFrequent(Patch& patch) const {
    return patch.Constant(frequent(), weight_.name + "_frequent");
  }
  Ref AddRare(Patch& patch) const {
    return patch.Constant(Sliced(table_, 0, frequent_tokens_, tokens_), weight_.name + "_rare");
  }

  const Weight& weight_;
  Tensor table_;  // [tokens, width]
  int64_t tokens_;
  int64_t frequent_tokens_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> SplitVocabularies(Model& model,
                                                      const std::vector<Weight*>& weights,
                                                      int64_t least_elements) {
  std::vector<Tensor> frequent;
  if (model.opset() < since::kNegativeAxes) return frequent;
  Lowering lowering(model);
  for (const Weight* weight : weights) {
    if (!IsVocabulary(*weight)) continue;
    const Halves halves(*weight);
    if (halves.frequent().element_count() < least_elements) continue;
    frequent.push_back(halves.frequent());
    for (const WeightUse& use : weight->uses) {
      MILL_RETURN_IF_ERROR(use.kind == Kind::kLookup ? halves.LowerLookup(use, lowering)
                                                     : halves.LowerProduct(use, lowering));
    }
  }
  MILL_RETURN_IF_ERROR(SortNodes(model.graph()));
  return frequent;
}

}  // namespace onnxmill::internal
