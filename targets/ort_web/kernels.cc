#include "targets/ort_web/kernels.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "targets/standard.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal::ort_web {
namespace {

constexpr ort::KernelRow kRows[] = {
#include "targets/ort_web/kernels.inc"
};
static_assert(std::ranges::is_sorted(kRows, {}, &ort::KernelRow::name));

bool HasKernel(const Node& node, int64_t opset, ShapeAnalysis& shapes) {
  const Signature* signature = SignatureOf(node.op_type(), node.domain(), opset);
  const ort::OperandTypes types = ort::TypesOf(node, shapes);
  const std::string name = QualifiedType(node);
  return signature &&
         std::ranges::any_of(
             std::ranges::equal_range(kRows, std::string_view(name), {}, &ort::KernelRow::name),
             [&](const ort::KernelRow& row) { return Serves(row, *signature, types); });
}

// The runtime folds a node of constants as it loads the model. Control flow stays on the CPU.
bool BelongsOnGpu(const Node& node, ShapeAnalysis& shapes) {
  const auto is_computed = [](const Value* it) { return it && !it->constant(); };
  if (!node.subgraphs().empty() || HasTrait(node, trait::kReadsShape) ||
      std::ranges::none_of(node.inputs(), is_computed))
    return false;
  return OperatorOf(node).category == Category::kHeavy ||
         std::ranges::any_of(node.inputs(), [&](const Value* it) {
           return is_computed(it) && IsFloat(shapes.Of(it).type);
         });
}

}  // namespace

const Node* WebKernels::FindNodeLostAt(int64_t opset, const Model& model,
                                       ShapeAnalysis& shapes) const {
  for (const Node* node : AllNodes(model.graph())) {
    if (BelongsOnGpu(*node, shapes) && HasKernel(*node, model.opset(), shapes) &&
        !HasKernel(*node, opset, shapes))
      return node;
  }
  return KernelWorkarounds::FindNodeLostAt(opset, model, shapes);
}

std::vector<Obstacle> WebKernels::FindObstacles(const Model& model, ShapeAnalysis& shapes) const {
  std::vector<Obstacle> nowhere = KernelWorkarounds::FindObstacles(model, shapes);
  if (!nowhere.empty()) return nowhere;
  return ListObstacles(model, [&](const Node& node) -> std::string {
    const auto is_integer = [&](const Value* it) { return IsInteger(shapes.Of(it).type); };
    if (node.Is("If") && std::ranges::any_of(node.outputs(), is_integer))
      return "WebGPU may give zeros for the integer results of an If; sizes fixed with --dim often "
             "remove it";
    if (!BelongsOnGpu(node, shapes)) return "";
    if (HasTrait(node, trait::kQuantized | trait::kQuantizesInput) ||
        node.IsAnyOf({"ConvInteger", "MatMulInteger"}))
      return "WebGPU has no 8-bit activations, so such a model is for WebAssembly";
    if (!HasKernel(node, model.opset(), shapes))
      return "WebGPU has no kernel for it, so it runs on the CPU";
    if (HasTrait(node, trait::kAttention))
      return "WebGPU's fused attention refuses a padding mask, ignores a cap, and with some "
             "drivers gets long inputs wrong";
    return "";
  });
}

}  // namespace onnxmill::internal::ort_web
