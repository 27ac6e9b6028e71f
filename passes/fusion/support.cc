#include "passes/fusion/support.h"

#include <string>
#include <utility>

#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {

Ref AddStandardRotary(RotaryOperands operands, Builder& builder) {
  return builder.patch.Add({"RotaryEmbedding", std::move(operands.attributes)},
                           {operands.input, operands.cos, operands.sin});
}

bool FusionSupport::ComputesIn(DataType type) const {
  return type == DataType::kFloat || type == DataType::kFloat16 || type == DataType::kBfloat16;
}

Rewrite FusionSupport::LowerAttention(AttentionBlock& block) const {
  return block.LowerToStandard(/*groups_heads=*/true);
}

RotaryLowering FusionSupport::ChooseRotary(FusionContext& context) const {
  return context.HasOperator("RotaryEmbedding", since::kAttention) ? AddStandardRotary : nullptr;
}

std::optional<Operation> FusionSupport::ChooseRmsNorm(FusionContext& context) const {
  if (!context.HasOperator("RMSNormalization", since::kAttention)) return std::nullopt;
  return Operation{"RMSNormalization"};
}

std::optional<Operation> FusionSupport::ChooseActivation(const Activation& activation,
                                                         FusionContext& context) const {
  if (activation.gate == Activation::Gate::kQuick || !context.HasOperator("Gelu", since::kGelu))
    return std::nullopt;
  if (activation.gate == Activation::Gate::kExact) return Operation{"Gelu"};
  return Operation{"Gelu", {{"approximate", std::string("tanh")}}};
}

Rewrite FusionSupport::AbsorbProjections(const Node&, const PackedProjection&, Patch&&) const {
  return Decline("the standard has no such operator");
}

}  // namespace onnxmill::internal
