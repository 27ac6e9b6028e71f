#include "targets/openvino/respellings.h"

#include <algorithm>

#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal::openvino {
namespace {

// OpenVINO takes an empty constant for a scalar. Merged decoders give one from a branch, in place of
// a cache that stays as it is, and the If then has results of two ranks.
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

}  // namespace

Pass RespellPass() {
  return PatternPass("respell-for-openvino", "Respell what OpenVINO refuses or gets wrong",
                     {{{"Identity"}, BuildEmptyConstant}});
}

bool NeedsWholeBlocks(const Node& node, ShapeAnalysis& shapes) {
  const int64_t block_size = node.Is("DequantizeLinear") ? node.Int("block_size", 0) : 0;
  if (block_size <= 0) return false;
  const std::optional<Dims> dims = shapes.Of(node.input(0)).dims();
  const auto axis = dims ? NormalizeAxis(node.Int("axis", 1), std::ssize(*dims)) : std::nullopt;
  return !axis || (*dims)[*axis] % block_size != 0;
}

}  // namespace onnxmill::internal::openvino
