// Where the CPU provider differs from what ONNX Runtime's targets share.

#include "passes/quantize/dynamic.h"
#include "targets/ort/blocks.h"
#include "targets/ort/fusion.h"
#include "targets/ort/generation.h"
#include "targets/ort/lstm.h"
#include "targets/ort/operation.h"
#include "targets/ort/packed_attention.h"
#include "targets/ort/shields.h"
#include "targets/ort/targets.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal::ort {
namespace {

class CpuFusion : public OwnFusion {
 public:
  // The standard operator is the fastest with a cache, and reads grouped heads in place.
  Rewrite LowerAttention(AttentionBlock& block) const override {
    const Attention& attention = block.attention;
    const bool is_best =
        attention.softcap == 0 && (attention.key_cache || attention.key.count != attention.heads);
    return is_best && block.builder.context.HasOperator("Attention", since::kAttention)
               // NOLINTNEXTLINE(bugprone-parent-virtual-call): it lowers to the standard operator.
               ? FusionWorkarounds::LowerAttention(block)
               : OwnFusion::LowerAttention(block);
  }

  RotaryLowering ChooseRotary(FusionContext& context) const override {
    return context.opset >= since::kAttention ? AddStandardRotary
                                              : OwnFusion::ChooseRotary(context);
  }

  std::optional<Operation> ChooseRmsNorm(FusionContext& context) const override {
    if (context.HasOperator("RMSNormalization", since::kAttention))
      return Operation{"RMSNormalization"};
    return OwnFusion::ChooseRmsNorm(context);
  }

  // In 1.32, SkipLayerNormalization takes up to four times as long as an Add and a norm.
  std::vector<Fusion> ResidualFusions() const override { return {}; }

  // One product is the same arithmetic as three, and splitting its result is a copy.
  bool GainsFromOneProduct() const override { return false; }

  bool AbsorbsProjections(const Node& attention, FusionContext& context) const override {
    if (!FitsPackedAttention(attention, context)) return false;
    // QAttention is the only quantized form, and takes no bias on the scores.
    if (context.quantization != Quantization::kNone)
      return context.quantization == Quantization::kDynamicInt8 && !attention.input(kAttentionBias);
    // Without any mask, MultiHeadAttention has a faster kernel.
    return attention.input(kKeyMask) || attention.input(kAttentionBias) ||
           attention.Int("unidirectional", 0) != 0;
  }

  // A quantized product adds a bias faster than the operator after it would.
  bool LeavesBiasesToProducts(const FusionContext& context) const override {
    return context.quantization != Quantization::kNone;
  }
};

Ref AddInt8Product(Patch& patch, const Int8Operands& operands, Ref bias, bool shares_input) {
  const auto& [codes, scales, floats] = operands;
  if (!shares_input)
    return patch.Add(OwnOperation("DynamicQuantizeMatMul"), {floats, codes, scales, nullptr, bias});
  // Products of the same input share its quantization.
  const QuantizedInput x = AddDynamicQuantize(patch, floats);
  return patch.Add(OwnOperation("MatMulIntegerToFloat"),
                   {x.codes, codes, x.scale, scales, x.zero_point, nullptr, bias});
}

class CpuQuantization : public OwnQuantization {
 public:
  CpuQuantization() : OwnQuantization({.multiplies_in_int8 = true, .takes_bias = true}) {}

  absl::Status LowerInt8Product(const Weight& weight, const WeightUse& use,
                                Lowering& lowering) const override {
    if (weight.scales_input_rows || SuitsQAttention(weight, use))
      return OwnQuantization::LowerInt8Product(weight, use, lowering);
    const DataType type = weight.tensor.type();
    const auto multiply = [&](Patch& patch, Ref input, Ref bias) {
      const bool is_shared = input.existing() && input.existing()->uses().size() > 1;
      const Int8Operands operands = AddInt8Operands(patch, weight, use, input);
      return AddCast(patch, AddInt8Product(patch, operands, bias, is_shared), DataType::kFloat,
                     type);
    };
    return ReplaceAnyProduct(weight, use, /*takes_bias=*/type == DataType::kFloat, lowering,
                             multiply);
  }

  bool HasInt8Recurrence(const Node& node, DataType type) const override {
    return SuitsQuantizedLstm(node, type);
  }

  absl::Status LowerInt8Recurrence(Node& node, const Weight& of_input, const Weight& of_state,
                                   Lowering& lowering) const override {
    return LowerToQuantizedLstm(node, of_input, of_state, lowering);
  }
};

// Attention gains nothing from float16 at any length, so it may as well keep its mask unclamped.
class CpuFloats : public FloatWorkarounds {
 public:
  void KeepUnwise(precision::Flow& flow, ShapeAnalysis&) const override {
    if (flow.to() != DataType::kFloat16) return;
    for (precision::Step& step : flow.steps()) {
      if (step.Is({"Attention"})) step.Keep(precision::Reason::kRuntime);
    }
  }

  bool ClampsMasks() const override { return false; }
};

struct Cpu {
  Cpu() {
    target.fusion = &fusion;
    target.quantization = &quantization;
    target.floats = &floats;
    target.generation = &generation;
    target.last_passes.push_back(ShieldResidualsPass());
  }

  CpuFusion fusion;
  CpuQuantization quantization;
  CpuFloats floats;
  FusionForGeneration<CpuFusion> generation_fusion;
  OwnGeneration generation{generation_fusion};
  Target target = TargetWithWorkarounds("ort-cpu");
};

}  // namespace

const Target& CpuTarget() {
  static const auto& cpu = *new Cpu;
  return cpu.target;
}

}  // namespace onnxmill::internal::ort
