#include "passes/fusion/family.h"

#include "passes/fusion/fusion.h"
#include "passes/fusion/survey.h"

namespace onnxmill::internal {
namespace {

Pass FusionPass(std::string name, std::string summary, const std::vector<Fusion>& fusions,
                Target target) {
  const auto run = [fusions, target](Model& model, PassContext& pass) {
    const FusionSettings settings = SettingsFor(target, pass);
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

FusionSettings SettingsFor(Target target, const PassContext& context) {
  for (const Pass* pass : context.later_passes) {
    if (pass->quantization != Quantization::kNone) return {target, pass->quantization};
  }
  return {target, Quantization::kNone};
}

absl::StatusOr<PassFamily> FusionFamily(const FusionOptions& options, const Goal& goal) {
  const Target target = goal.target;
  const std::vector<Fusion> standard = {AttentionFusion(), RotaryFusion(), NormFusion(),
                                        GeluFusion()};
  PassFamily family;
  family.passes = {
      RaiseOpsetPass(standard, target),
      FusionPass("spell-out-einsum", "Turn the Einsum products of attention into MatMul",
                 {EinsumFusion()}, target),
      FusionPass("scale-queries",
                 "Move a factor of the scores that is no single constant onto the queries",
                 {QueryScaleFusion()}, target),
      FusionPass("fuse-rotary", "Form RotaryEmbedding", {RotaryFusion()}, target),
      FusionPass("fuse-attention", "Form the target's attention operator around each Softmax",
                 {AttentionFusion()}, target),
      FusionPass("fuse-norms", "Form layer and RMS normalizations", {NormFusion()}, target),
      FusionPass("fuse-gelu", "Form Gelu and, for ONNX Runtime, its quick and biased forms",
                 {GeluFusion(), QuickGeluFusion(), GeluBiasFusion()}, target),
      FusionPass("fuse-embeddings", "For ONNX Runtime, join a sum of embeddings and its norm",
                 {EmbeddingFusion()}, target),
      FusionPass("fuse-residuals", "For ONNX Runtime, join a residual sum and its norm",
                 {ResidualFusion()}, target),
      PackProjectionsPass(target),
      ReportUnfusedPass(standard, target, options.explain),
  };
  family.pipeline = {{{"spell-out-einsum", "scale-queries"}}};
  if (goal.target != Target::kOnnx && !goal.opset)
    family.pipeline.push_back({{"raise-opset-to-fuse"}});
  // A fused block gives sharper shapes to those after it, which may then match too.
  Append(family.pipeline, {{{"fuse-rotary", "fuse-attention"}, /*repeat=*/true},
                           {{"unflatten-products", "fuse-norms", "fuse-gelu"}},
                           {{"fuse-embeddings", "fuse-residuals", "pack-projections"}},
                           {{"report-unfused"}}});
  return family;
}

}  // namespace onnxmill::internal
