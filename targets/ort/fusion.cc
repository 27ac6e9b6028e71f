#include "targets/ort/fusion.h"

#include <functional>
#include <utility>

#include "passes/fusion/algebra.h"
#include "targets/ort/operation.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::ort {
namespace {

Rewrite LowerToMultiHead(AttentionBlock& block) {
  const Attention& attention = block.attention;
  if (auto refusal = block.Prepare(
          {.groups_heads = false, .extends_cache = attention.key.size == attention.value.size}))
    return *refusal;
  // It takes split keys and values only without a cache, and with heads of one size.
  const Heads& keys = block.NewKeys();
  const bool are_split = keys.layout != Layout::kMerged || keys.count != block.key_heads();
  const Layout layout = are_split && !block.has_cache() && keys.size == block.NewValues().size
                            ? Layout::kSplit
                            : Layout::kMerged;
  Operation operation = OwnOperation("MultiHeadAttention", {{"num_heads", attention.heads}});
  if (block.IsCausal()) operation.attributes.emplace_back("unidirectional", 1);
  const bool is_padding = block.mask.kind == MaskForm::Kind::kPadding;
  if (is_padding) {
    operation.attributes.emplace_back("mask_filter_value",
                                      static_cast<float>(block.mask.hidden_score));
  }
  return block.Finish(
      std::move(operation),
      {block.AddQueries(Layout::kMerged), block.AddKeys(layout), block.AddValues(layout), Ref(),
       is_padding ? AddKeyMask(attention, block.mask, block.builder) : Ref(),
       is_padding ? Ref() : block.AddBias(), block.PastKeys(), block.PastValues()},
      Layout::kMerged);
}

// The runtime's own operator looks rows up by position, so each token gets a row of its own.
Ref AddOwnRotary(RotaryOperands operands, Builder& builder) {
  Patch& patch = builder.patch;
  const Ref sizes = builder.Sizes(operands.tokens);
  const Ref count = patch.Add({"ReduceProd", {{"keepdims", 0}}}, {sizes});
  const Ref ids = patch.Add(
      {"Range"}, {builder.Scalar(DataType::kInt64, 0), count, builder.Scalar(DataType::kInt64, 1)});
  const auto rows = [&](Ref table) {
    return patch.Add({"Reshape"}, {table, patch.Ints({-1, operands.pairs})});
  };
  return patch.Add(OwnOperation("RotaryEmbedding", std::move(operands.attributes)),
                   {operands.input, patch.Add({"Reshape"}, {ids, sizes}), rows(operands.cos),
                    rows(operands.sin)});
}

Rewrite MatchGeluBias(const OwnFusion& support, const Node& gelu, FusionContext& context) {
  if (support.LeavesBiasesToProducts(context))
    return Decline("the quantized product adds the bias");
  const auto biased = BiasOf(ExclusiveProducer(gelu.input(0), "Add"), context);
  if (!biased || gelu.input(1)) return Decline("no bias is added just for it");
  if (auto refusal = CheckType(gelu.input(0), context)) return *refusal;
  const bool is_tanh = gelu.op_type() == "FastGelu" || gelu.String("approximate", "") == "tanh";
  return ReplaceWith(gelu, OwnOperation(is_tanh ? "FastGelu" : "BiasGelu"),
                     {biased->operand, biased->bias});
}

}  // namespace

bool OwnFusion::ComputesIn(DataType type) const {
  return type == DataType::kFloat || type == DataType::kFloat16;
}

// Only the standard operator caps its scores.
Rewrite OwnFusion::LowerAttention(AttentionBlock& block) const {
  return block.attention.softcap != 0 ? FusionWorkarounds::LowerAttention(block)
                                      : LowerToMultiHead(block);
}

RotaryLowering OwnFusion::ChooseRotary(FusionContext&) const { return AddOwnRotary; }

// The runtime has its own in the standard domain, where onnx's checker rejects it.
std::optional<Operation> OwnFusion::ChooseRmsNorm(FusionContext& context) const {
  return Operation{context.opset >= since::kAttention ? "RMSNormalization"
                                                      : "SimplifiedLayerNormalization"};
}

std::optional<Operation> OwnFusion::ChooseActivation(const Activation& activation,
                                                     FusionContext& context) const {
  if (activation.gate == Activation::Gate::kQuick)
    return OwnOperation("QuickGelu", {{"alpha", activation.alpha}});
  if (activation.gate == Activation::Gate::kExact) return OwnOperation("Gelu");
  // FastGelu refuses a scalar.
  if (context.facts(activation.input).rank() >= 1) return OwnOperation("FastGelu");
  return FusionWorkarounds::ChooseActivation(activation, context);
}

std::vector<Fusion> OwnFusion::ActivationFusions() const {
  return {{{"Gelu", "com.microsoft.FastGelu", "com.microsoft.Gelu"},
           std::bind_front(MatchGeluBias, std::cref(*this))}};
}

bool OwnFusion::FitsPackedAttention(const Node& node, MatchContext& context) {
  if (!node.Is("MultiHeadAttention", kMicrosoftDomain) || node.input(kBias) ||
      node.input_count() > kPastKeys || node.outputs().size() != 1 ||
      (node.input(kKeyMask) && context.facts(node.input(kKeyMask)).rank() != 2)) {
    return false;
  }
  for (int i = 0; i < 3; ++i) {
    if (!node.input(i) || node.input(i)->sole_user() != &node) return false;
  }
  return true;
}

// A weight inside Attention would keep its float type.
bool OwnFusion::AbsorbsProjections(const Node& attention, FusionContext& context) const {
  return context.quantization == Quantization::kNone && FitsPackedAttention(attention, context);
}

Rewrite OwnFusion::AbsorbProjections(const Node& attention, const PackedProjection& projection,
                                     Patch&& patch) const {
  Operation operation = OwnOperation("Attention", attention.attributes());
  if (projection.widths[2] != projection.widths[0])
    operation.attributes.emplace_back("qkv_hidden_sizes", projection.widths);
  // The CPU kernel needs the bias, even one of zeros.
  return ReplaceWith(attention, std::move(operation),
                     {projection.input, projection.weight, projection.bias,
                      attention.input(kKeyMask), Ref(), attention.input(kAttentionBias)},
                     std::move(patch));
}

// Only the standard operator takes grouped heads and a cap.
Rewrite FusionWithPlainAttention::LowerAttention(AttentionBlock& block) const {
  const Attention& attention = block.attention;
  const bool wants_standard = attention.softcap != 0 || attention.key.count != attention.heads;
  if (wants_standard && block.builder.context.HasOperator("Attention", since::kAttention))
    return block.LowerToStandard(/*groups_heads=*/true);
  return attention.softcap != 0 ? Decline("its cap needs opset 23") : LowerToMultiHead(block);
}

}  // namespace onnxmill::internal::ort
