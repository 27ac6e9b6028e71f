#pragma once

#include "passes/generation/support.h"

namespace onnxmill::internal::ort {

// A provider's fusions, with the standard attention and rotary embedding that generation starts
// from.
template <typename ProviderFusion>
class FusionForGeneration : public ProviderFusion {
 public:
  Rewrite LowerAttention(AttentionBlock& block) const override {
    return block.LowerToStandard(/*groups_heads=*/true);
  }
  RotaryLowering ChooseRotary(FusionContext& context) const override {
    return context.HasOperator("RotaryEmbedding", since::kAttention) ? AddStandardRotary : nullptr;
  }
  // GroupQueryAttention reads the one product's result without a Split.
  bool GainsFromOneProduct() const override { return true; }
};

// GroupQueryAttention, as onnxruntime-genai drives it.
class OwnGeneration : public GenerationSupport {
 public:
  explicit OwnGeneration(const FusionSupport& fusion) : fusion_(fusion) {}

  const FusionSupport& fusion() const override { return fusion_; }
  std::string Refuse(const CachedAttention& attention) const override;
  bool Rotates(const CachedAttention& attention, int64_t pairs) const override;
  std::vector<Ref> Add(const CachedAttention& attention, const CachedOperands& operands,
                       Patch& patch) const override;

 private:
  const FusionSupport& fusion_;
};

}  // namespace onnxmill::internal::ort
