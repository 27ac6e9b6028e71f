#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "passes/fusion/attention_block.h"
#include "passes/fusion/fusion.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {

// x times a gate, as passes/fusion/activation.cc defines them.
struct Activation {
  enum class Gate { kExact, kTanh, kQuick };

  Gate gate;
  const Value* input;
  float alpha = 0;  // For kQuick.
};

// What the standard RotaryEmbedding takes.
struct RotaryOperands {
  Ref input;  // [B, N, S, h] or [B, S, N h].
  Ref cos;    // [B, S, pairs].
  Ref sin;
  Shape tokens;  // [B, S].
  int64_t pairs;
  std::vector<Attribute> attributes;
};
using RotaryLowering = Ref (*)(RotaryOperands, Builder&);
Ref AddStandardRotary(RotaryOperands operands, Builder& builder);

// The projections of queries, keys and values as one product: input * weight + bias.
struct PackedProjection {
  Value* input;
  Ref weight;
  Ref bias;  // Zeros where the projections have none.
  Dims widths;
};

// The operators that a target lowers recognized blocks to. As it stands, it chooses the standard
// ones where the model's opset has them. A choice of nothing leaves the block as it is.
class FusionSupport {
 public:
  virtual ~FusionSupport() = default;

  virtual bool ComputesIn(DataType type) const;
  // Whether to raise the opset for an operator that `FusionContext::HasOperator` missed.
  virtual bool RaisesOpset() const { return false; }
  // Whether it does so even if the target then loses a kernel, since later passes need the
  // operator.
  virtual bool MustRaiseOpset() const { return false; }

  // Without any, attention is not even brought into the form that is matched.
  virtual bool HasAttention(int64_t opset) const { return opset >= since::kAttention; }
  virtual Rewrite LowerAttention(AttentionBlock& block) const;
  virtual RotaryLowering ChooseRotary(FusionContext& context) const;
  // An operator with the inputs, the axis and the epsilon of the standard RMSNormalization.
  virtual std::optional<Operation> ChooseRmsNorm(FusionContext& context) const;
  // An operator of one input.
  virtual std::optional<Operation> ChooseActivation(const Activation& activation,
                                                    FusionContext& context) const;

  // Fusions that the standard has no operator for, by the pass that runs them.
  virtual std::vector<Fusion> ActivationFusions() const { return {}; }
  virtual std::vector<Fusion> EmbeddingFusions() const { return {}; }
  virtual std::vector<Fusion> ResidualFusions() const { return {}; }

  // Those whose first three inputs are queries, keys and values, as the roots of a pattern.
  virtual std::vector<std::string_view> AttentionOperators() const { return {"Attention"}; }
  // Whether one product and a Split beat three products.
  virtual bool GainsFromOneProduct() const { return true; }
  // Whether another operator should replace both this attention node and its projections, and the
  // rewrite that does so. `patch` has the projection's weight and bias.
  virtual bool AbsorbsProjections(const Node& /*attention*/, FusionContext&) const { return false; }
  virtual Rewrite AbsorbProjections(const Node& attention, const PackedProjection& projection,
                                    Patch&& patch) const;
};

}  // namespace onnxmill::internal
