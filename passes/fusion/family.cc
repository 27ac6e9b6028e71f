#include "passes/fusion/family.h"

#include <algorithm>
#include <iterator>

#include "passes/fusion/fusion.h"
#include "passes/fusion/support.h"
#include "passes/fusion/survey.h"

namespace onnxmill::internal {
namespace {

Pass FusionPass(std::string name, std::string summary, const std::vector<Fusion>& fusions,
                const FusionSupport& support) {
  const auto run = [fusions, &support](Model& model, PassContext& pass) {
    const FusionSettings settings = SettingsFor(support, pass);
    std::vector<Pattern> patterns;
    patterns.reserve(fusions.size());
    for (const Fusion& fusion : fusions) {
      patterns.push_back({fusion.roots, [&](const Node& node, MatchContext& base) {
                            FusionContext context{base, settings, pass.shapes};
                            return fusion.match(node, context);
                          }});
    }
    return RunPatterns(patterns, model, pass, pass.usual_shapes.For(model.graph()));
  };
  return {std::move(name), std::move(summary), run, /*keeps_facts=*/true};
}

}  // namespace

FusionSettings SettingsFor(const FusionSupport& support, const PassContext& context) {
  for (const Pass* pass : context.later_passes) {
    if (pass->quantization != Quantization::kNone) return {support, pass->quantization};
  }
  return {support, Quantization::kNone};
}

absl::StatusOr<PassFamily> FusionFamily(const FusionOptions& options, const FusionSupport& support,
                                        const Goal& goal) {
  const std::vector<Fusion> standard = {AttentionFusion(), RotaryFusion(), NormFusion(),
                                        GeluFusion()};
  std::vector<Fusion> activations = {GeluFusion(), QuickGeluFusion()};
  std::ranges::move(support.ActivationFusions(), std::back_inserter(activations));
  PassFamily family;
  family.passes = {
      RaiseOpsetPass(standard, support, *goal.target),
      FusionPass("spell-out-einsum", "Turn the Einsum products of attention into MatMul",
                 {EinsumFusion()}, support),
      FusionPass("scale-queries",
                 "Move a factor of the scores that is no single constant onto the queries",
                 {QueryScaleFusion()}, support),
      FusionPass("fuse-rotary", "Form RotaryEmbedding", {RotaryFusion()}, support),
      FusionPass("fuse-attention", "Form the target's attention operator around each Softmax",
                 {AttentionFusion()}, support),
      FusionPass("fuse-norms", "Form layer and RMS normalizations", {NormFusion()}, support),
      FusionPass("fuse-gelu", "Form Gelu and, if the target has them, its quick and biased forms",
                 activations, support),
      FusionPass("fuse-embeddings", "Join a sum of embeddings and its norm, if the target can",
                 support.EmbeddingFusions(), support),
      FusionPass("fuse-residuals", "Join a residual sum and its norm, if the target can",
                 support.ResidualFusions(), support),
      PackProjectionsPass(support),
      ReportUnfusedPass(standard, support, options.explain),
  };
  family.pipeline = {{{"spell-out-einsum", "scale-queries"}}};
  if (support.RaisesOpset() && !goal.opset) family.pipeline.push_back({{"raise-opset-to-fuse"}});
  // A fused block gives sharper shapes to those after it, which may then match too.
  Append(family.pipeline, {{{"fuse-rotary", "fuse-attention"}, /*repeat=*/true},
                           {{"unflatten-products", "fuse-norms", "fuse-gelu"}},
                           {{"fuse-embeddings", "fuse-residuals", "pack-projections"}},
                           {{"report-unfused"}}});
  return family;
}

}  // namespace onnxmill::internal
