#include "targets/qnn/target.h"

#include <algorithm>

#include "targets/ort/fusion.h"
#include "targets/qnn/fixed_shapes.h"
#include "targets/qnn/respellings.h"
#include "targets/spell_out/spell_out.h"
#include "targets/standard.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::qnn {
namespace {

constexpr std::string_view kMissing[] = {
#include "targets/qnn/missing.inc"
};

constexpr int kMostAxes = 5;

bool IsConstantIn16Bits(const Value* value) {
  const Node* restoring = Producer(value, "DequantizeLinear");
  const Tensor* codes = restoring ? restoring->input(0)->constant() : nullptr;
  return codes && codes->type() == DataType::kUint16;
}

class QnnKernels : public ort::KernelWorkarounds {
 public:
  QnnKernels() : KernelWorkarounds(ort::Provider::kCpu) {}

  std::vector<Obstacle> FindObstacles(const Model& model, ShapeAnalysis& shapes) const override {
    const auto is_dynamic = [&](const Value* it) { return it && !shapes.Of(it).dims(); };
    return ListObstacles(model, [&](const Node& node) -> std::string {
      if (node.Is("Constant")) return "";
      if (!node.is_standard() || std::ranges::binary_search(kMissing, node.op_type()) ||
          HasTrait(node, trait::kAttention) || !node.subgraphs().empty())
        return "QNN lacks the operator";
      if (node.Is("DequantizeLinear") && node.Int("block_size", 0) > 0)
        return "QNN takes no weights in blocks; use --int8-static";
      if (node.IsAnyOf({"DynamicQuantizeLinear", "MatMulInteger", "ConvInteger"}))
        return "QNN needs calibrated activations; use --int8-static";
      if (std::ranges::any_of(node.inputs(), is_dynamic) ||
          std::ranges::any_of(node.outputs(), is_dynamic))
        return "QNN needs fixed shapes; --dim gives those that don't depend on the data";
      if (shapes.Of(node.output()).rank() > kMostAxes) return "QNN takes at most five axes";
      if (node.Is("MatMul") && std::ranges::any_of(node.inputs(), IsConstantIn16Bits))
        return "QNN may refuse a product with a constant that is no matrix on the right";
      if (node.Is("Gemm") && Producer(node.input(1), "DequantizeLinear") &&
          !node.input(1)->producer()->input(0)->constant())
        return "QNN may refuse a Gemm of two activations";
      return "";
    });
  }
};

// Gelu and layer norms are far more exact as one quantized operator than as several.
class QnnFusion : public ort::FusionWithPlainAttention {
 public:
  RotaryLowering ChooseRotary(FusionContext&) const override { return nullptr; }
  // NOLINTBEGIN(bugprone-parent-virtual-call): these are the standard operators.
  std::optional<Operation> ChooseRmsNorm(FusionContext& context) const override {
    return FusionSupport::ChooseRmsNorm(context);
  }
  std::optional<Operation> ChooseActivation(const Activation& activation,
                                            FusionContext& context) const override {
    return FusionSupport::ChooseActivation(activation, context);
  }
  // NOLINTEND(bugprone-parent-virtual-call)
  std::vector<Fusion> ActivationFusions() const override { return {}; }
  std::vector<Fusion> ResidualFusions() const override { return {}; }
  // Queries, keys and values would have to share one scale.
  bool GainsFromOneProduct() const override { return false; }
};

class QnnQuantization : public ort::QuantizeWorkarounds {
 public:
  bool QuantizesEveryOperator() const override { return true; }
};

bool Lacks(const Node& node) {
  return IsRuntimeOperator(node) || node.IsAnyOf({"Attention", "RotaryEmbedding"});
}

struct Qnn {
  Qnn() {
    target.kernels = &kernels;
    target.fusion = &fusion;
    target.quantization = &quantization;
    target.floats = &floats;
    target.lowering_passes = {RequireFixedShapesPass(),
                              SpellOutPass({Lacks, /*stacks_queries=*/true}), RespellPass()};
    target.optional_passes.clear();
    target.last_passes.push_back(UnshareCodesPass());
  }

  QnnKernels kernels;
  QnnFusion fusion;
  QnnQuantization quantization;
  ort::AcceleratorFloats floats;
  Target target = ort::TargetWithWorkarounds("qnn");
};

}  // namespace

const Target& QnnTarget() {
  static const auto& qnn = *new Qnn;
  return qnn.target;
}

}  // namespace onnxmill::internal::qnn
