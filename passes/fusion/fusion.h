#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "passes/family.h"
#include "passes/fusion/options.h"
#include "toolkit/rewrite/pattern.h"

namespace onnxmill::internal {

struct FusionSettings {
  const FusionSupport& support;
  // What follows fusion. An operator that holds its weights keeps them from being quantized.
  Quantization quantization;
};

FusionSettings SettingsFor(const FusionSupport& support, const PassContext& context);

// Its facts are the usual ones, which the fused operator must check.
struct FusionContext : MatchContext, FusionSettings {
  ShapeAnalysis& proven;
  // The operator that the last match would have been lowered to, had the opset had it.
  std::string_view missed_operator;
  int64_t missed_opset = 0;

  // Whether the opset has a standard operator. Ask only once it is the best choice for a match.
  bool HasOperator(std::string_view type, int64_t since) {
    if (opset >= since) return true;
    missed_operator = type;
    missed_opset = since;
    return false;
  }
};

// A pattern that knows the target. It is rooted at the one node that every spelling has.
struct Fusion {
  std::vector<std::string_view> roots;
  std::function<Rewrite(const Node&, FusionContext&)> match;
};

// What one step of a match returns: nothing if the match may go on.
using Refusal = std::optional<Declined>;

Fusion EinsumFusion();
Fusion QueryScaleFusion();
Fusion AttentionFusion();
Fusion RotaryFusion();
Fusion NormFusion();
Fusion GeluFusion();
Fusion QuickGeluFusion();

Pass PackProjectionsPass(const FusionSupport& support);

// Whether the node takes the root of a mean, as the one at the heart of a norm does.
bool LooksLikeNorm(const Node& node);
// Whether the node is a Softmax between two products of activations.
bool LooksLikeAttention(const Node& node);

}  // namespace onnxmill::internal
