#pragma once

#include <optional>
#include <vector>

#include "targets/ort/workarounds.h"

namespace onnxmill::internal::ort {

// Lowers to ONNX Runtime's own operators, which need no new opset. A provider's target overrides
// the choices for which a standard operator is faster.
class OwnFusion : public FusionWorkarounds {
 public:
  bool ComputesIn(DataType type) const override;
  bool RaisesOpset() const override { return true; }

  bool HasAttention(int64_t) const override { return true; }
  Rewrite LowerAttention(AttentionBlock& block) const override;
  RotaryLowering ChooseRotary(FusionContext& context) const override;
  std::optional<Operation> ChooseRmsNorm(FusionContext& context) const override;
  std::optional<Operation> ChooseActivation(const Activation& activation,
                                            FusionContext& context) const override;

  std::vector<Fusion> ActivationFusions() const override;
  std::vector<Fusion> EmbeddingFusions() const override;
  std::vector<Fusion> ResidualFusions() const override;

  bool AbsorbsProjections(const Node& attention, FusionContext& context) const override;
  Rewrite AbsorbProjections(const Node& attention, const PackedProjection& projection,
                            Patch&& patch) const override;

  // Whether a bias stays with the product before it, and out of the fused operator after it.
  virtual bool LeavesBiasesToProducts(const FusionContext&) const { return false; }

 protected:
  enum MultiHeadInput { kBias = 3, kKeyMask, kAttentionBias, kPastKeys };

  // Whether the runtime's Attention can stand for this node and its projections.
  static bool FitsPackedAttention(const Node& node, MatchContext& context);
};

// For a target that spells attention out again. Fusing it first builds each mask once and finite,
// and drops the exporters' guards against NaN and their copies of grouped keys.
class FusionWithPlainAttention : public OwnFusion {
 public:
  Rewrite LowerAttention(AttentionBlock& block) const override;
  std::vector<Fusion> EmbeddingFusions() const override { return {}; }
  bool AbsorbsProjections(const Node&, FusionContext&) const override { return false; }
};

}  // namespace onnxmill::internal::ort
