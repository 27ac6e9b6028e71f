#include "targets/ort/workarounds.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "passes/quantize/dynamic.h"
#include "targets/ort/accuracy_level.h"
#include "targets/ort/packed_attention.h"
#include "targets/ort/shields.h"
#include "targets/spell_out/spell_out.h"
#include "targets/standard.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal::ort {

using precision::Flow;
using precision::Reason;
using precision::Step;

bool KernelWorkarounds::Miscomputes(const Operation& operation) const {
  if (operation.type != "AveragePool") return false;
  const auto pads = std::ranges::find(operation.attributes, "pads", &Attribute::name);
  return pads != operation.attributes.end() &&
         std::ranges::adjacent_find(pads->ints, std::not_equal_to()) != pads->ints.end();
}

Rewrite FusionWorkarounds::LowerAttention(AttentionBlock& block) const {
  constexpr double kHarmlessCap = 30;
  constexpr int64_t kOpsetOnlyForSoundReleases = 27;
  const double cap = block.attention.softcap;
  if (cap != 0 && cap < kHarmlessCap && block.mask.kind != MaskForm::Kind::kNone &&
      !block.builder.context.HasOperator("Attention", kOpsetOnlyForSoundReleases))
    return Decline(
        "before opset 27 it would load in releases that apply its low cap after the mask");
  return block.LowerToStandard(!VariesByHead(block.attention, block.mask, block.builder.context));
}

std::vector<std::string_view> FusionWorkarounds::AttentionOperators() const {
  return {"Attention", "com.microsoft.MultiHeadAttention"};
}

int QuantizeWorkarounds::BlockAxis(const Weight& weight) const {
  const auto is_nested = [](const WeightUse& use) { return use.node->graph().owner(); };
  return std::ranges::any_of(weight.uses, is_nested) ? -2 : 0;
}

bool QuantizeWorkarounds::DequantizesRows(const Weight& weight, int bits,
                                          const Node& lookup) const {
  const auto is_product = [](const Use& use) { return use.node->IsAnyOf({"Gemm", "MatMul"}); };
  return weight.quantized.scales.dims()[0] != 1 &&
         (bits != 8 || std::ranges::none_of(lookup.output()->uses(), is_product));
}

bool QuantizeWorkarounds::ReadsDequantized(const Node& node) const {
  if (!node.Is("AveragePool")) return true;
  const Dims* dilations = node.Ints("dilations");
  return (!dilations || ElementCount(*dilations) == 1) &&
         (node.Int("ceil_mode", 0) == 0 || node.Int("count_include_pad", 0) == 0);
}

std::string QuantizeWorkarounds::RefuseInt8Product(const Weight& weight, const WeightUse& use,
                                                   ShapeAnalysis& shapes) const {
  if (SuitsQAttention(weight, use) || HasSeparateProduct(use, shapes)) return "";
  return Describe(*use.node) + " uses features that QAttention lacks";
}

absl::Status QuantizeWorkarounds::LowerInt8Product(const Weight& weight, const WeightUse& use,
                                                   Lowering& lowering) const {
  if (SuitsQAttention(weight, use)) return LowerToQAttention(weight, use, lowering);
  return ReplaceAnyProduct(weight, use, /*takes_bias=*/false, lowering,
                           [&](Patch& patch, Ref input, Ref) {
                             return AddStandardInt8Product(patch, weight, use, input);
                           });
}

int64_t FloatWorkarounds::LeastOpset(const Node& node, DataType type) const {
  return type == DataType::kBfloat16 && node.Is("Clip") ? since::kBfloat16Where : 0;
}

void FloatWorkarounds::KeepUnrunnable(Flow& flow) const {
  for (Step& step : flow.steps()) {
    if (step.Is({"Bernoulli", "BlackmanWindow", "EyeLike", "HammingWindow", "HannWindow",
                 "MelWeightMatrix", "Multinomial", "RandomNormal", "RandomNormalLike",
                 "RandomUniform", "RandomUniformLike"})) {
      step.Keep(Reason::kRuntime);
    }
    if (step.Is({"ScatterElements", "ScatterND"}) &&
        step.node->String("reduction", "none") != "none")
      step.Keep(Reason::kRuntime);
    if (step.kind == Step::Kind::kNode && flow.model().opset() < LeastOpset(*step.node, flow.to()))
      step.Keep(Reason::kRuntime);
    // Its float16 kernel can't add a mask to scores that it gives out, nor take one of integers.
    if (step.Is({"Attention"}) &&
        (step.node->output(3) || IsInteger(flow.ElementOf(step.node->input(3)))))
      step.Keep(Reason::kRuntime);
    // In training it would write the new running statistics over the caller's inputs.
    if (step.Is({"BatchNormalization"}) && step.node->outputs().size() > 1)
      step.Keep(Reason::kRuntime);
    // 1.26 crashes as it loads a float16 input that has a default.
    if (step.kind == Step::Kind::kInterface && !step.writes.empty() &&
        step.writes[0]->initializer())
      step.Keep(Reason::kRuntime);
  }
}

void FloatWorkarounds::KeepUnwise(Flow& flow, ShapeAnalysis& shapes) const {
  constexpr int64_t kManyKeys = 128;
  if (flow.to() != DataType::kFloat16) return;
  for (Step& step : flow.steps()) {
    if (!step.Is({"Attention"})) continue;
    int64_t count = 0;
    for (const int new_or_past : {1, 4}) {
      const Facts& keys = shapes.Of(step.node->input(new_or_past));
      if (keys.rank() >= 3) count += keys.dim(-2).constant().value_or(0);
    }
    if (count >= kManyKeys) step.Keep(Reason::kRuntime);
  }
}

std::string FloatWorkarounds::CostOfFloat16() const {
  return "on an x86 CPU, float16 arithmetic is slower than float32";
}

int64_t FloatWorkarounds::RepairAfterRetyping(Model& model) const {
  return DropUnsafeInt8Kernels(model) + ShieldNorms(model);
}

Target TargetWithWorkarounds(std::string name) {
  static const auto* const kernels = new KernelWorkarounds(Provider::kCpu);
  static const auto* const fusion = new FusionWorkarounds;
  static const auto* const quantization = new QuantizeWorkarounds;
  static const auto* const floats = new FloatWorkarounds;
  Target target = StandardTarget(std::move(name), "ONNX Runtime");
  target.kernels = kernels;
  target.fusion = fusion;
  target.quantization = quantization;
  target.floats = floats;
  target.optional_passes = {SpellOutPass({IsRuntimeOperator})};
  target.last_passes = {ShieldTransposesPass(), ShieldScalesPass()};
  return target;
}

}  // namespace onnxmill::internal::ort
