#include "targets/openvino/respellings.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal::openvino {
namespace {

// OpenVINO takes an empty constant for a scalar. Merged decoders give one from a branch, in place
// of a cache that stays as it is, and the If then has results of two ranks.
Rewrite BuildEmptyConstant(const Node& node, MatchContext& context) {
  const Tensor* tensor = ConstantOf(node.input(0));
  if (!tensor || tensor->element_count() != 0 || tensor->rank() < 2 ||
      context.opset < since::kWhere || !IsFloat(tensor->type()))
    return Decline("it does not pass on an empty constant");
  Patch patch;
  const Ref sizes = patch.Ints(tensor->dims());
  return ReplaceWith(node, {"ConstantOfShape", {{"value", MakeTensor(tensor->type(), {1}, {0})}}},
                     {sizes}, std::move(patch));
}

// OpenVINO misreads indices that come straight from an If. Any arithmetic in between cures that.
Rewrite PartFromBranches(const Node& node, MatchContext& context) {
  if (!Producer(node.input(1), "If") || context.opset < since::kAxesInput)
    return Decline("its indices come from no If");
  Patch patch;
  patch.SetInput(node, 1, patch.Add({"Max"}, {node.input(1), node.input(1)}));
  return patch;
}

using Values = absl::flat_hash_set<const Value*>;

Values FindComputedFromConstants(const Model& model) {
  Values found;
  const auto is_constant = [&](const Value* it) { return it->constant() || found.contains(it); };
  for (const Node* node : AllNodes(model.graph())) {
    if (!std::ranges::all_of(Dependencies(*node), is_constant)) continue;
    for (const Value* output : node->outputs()) found.insert(output);
  }
  return found;
}

// OpenVINO fails to compile a MatMul of a compressed weight and something that it has folded, such
// as the norm of a table of relative positions.
Rewrite MultiplyByEinsum(const Values& foldable, const Node& node, MatchContext& context) {
  const Node* turn = Producer(node.input(1), "Transpose");
  if (!foldable.contains(node.input(0)) || !turn || !Producer(turn->input(0), "DequantizeLinear") ||
      context.facts(node.input(1)).rank() != 2 || context.opset < since::kBlockScales)
    return Decline("it does not multiply constants by a quantized matrix");
  return ReplaceWith(node, {"Einsum", {{"equation", std::string("...k,kn->...n")}}},
                     {node.input(0), node.input(1)});
}

}  // namespace

Pass RespellPass() {
  return {"respell-for-openvino", "Respell what OpenVINO refuses or gets wrong",
          [](Model& model, PassContext& context) {
            const Values foldable = FindComputedFromConstants(model);
            return RunPatterns(
                {{{"Identity"}, BuildEmptyConstant},
                 {{"GatherElements"}, PartFromBranches},
                 {{"MatMul"}, std::bind_front(MultiplyByEinsum, std::cref(foldable))}},
                model, context);
          },
          /*keeps_facts=*/true};
}

bool NeedsWholeBlocks(const Node& node, ShapeAnalysis& shapes) {
  const int64_t block_size = node.Is("DequantizeLinear") ? node.Int("block_size", 0) : 0;
  if (block_size <= 0) return false;
  const std::optional<Dims> dims = shapes.Of(node.input(0)).dims();
  const auto axis = dims ? NormalizeAxis(node.Int("axis", 1), std::ssize(*dims)) : std::nullopt;
  return !axis || (*dims)[*axis] % block_size != 0;
}

}  // namespace onnxmill::internal::openvino
