// Makes one product of the three that give a fused attention node its queries, keys and values.
// The packed weight is a recipe, and equal recipes are one tensor. Weights are packed only if every
// use of them is, so the model never grows.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/fusion/algebra.h"
#include "passes/fusion/support.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// result = input * weight + bias.
struct Projection {
  Value* result;
  Value* input;
  Value* weight;
  Value* bias;
};

std::optional<Projection> ProjectionOf(Value* result, MatchContext& context) {
  const auto biased = result ? BiasOf(result->producer(), context) : std::nullopt;
  const Node* product =
      biased ? ExclusiveProducer(biased->operand, "MatMul") : Producer(result, "MatMul");
  const Tensor* weight = product ? ConstantOf(product->input(1)) : nullptr;
  if (!weight || weight->rank() != 2 || context.facts(product->input(0)).rank() != 3)
    return std::nullopt;
  return Projection{result, product->input(0), product->input(1), biased ? biased->bias : nullptr};
}

int64_t ColumnsOf(const Projection& projection) { return projection.weight->constant()->dims()[1]; }

// The three projections of one input, or one that is packed already and then split.
struct Packing {
  std::vector<Projection> projections;
  Dims widths;
  // Whether the target's attention operator is to take the place of the product too.
  bool absorbs_product = false;
};

std::optional<Packing> FindSplitProjection(const Node& node, MatchContext& context) {
  const Node* split = Producer(node.input(0), "Split");
  if (!split || split->outputs() != std::vector{node.input(0), node.input(1), node.input(2)} ||
      (split->Int("axis", 0) != 2 && split->Int("axis", 0) != -1) ||
      !split->input(0)->sole_user()) {
    return std::nullopt;
  }
  const auto projection = ProjectionOf(split->input(0), context);
  if (!projection) return std::nullopt;
  Packing packing{{*projection}, {}, /*absorbs_product=*/true};
  for (const Value* part : split->outputs()) {
    const auto width = context.facts(part).dim(-1).constant();
    if (!width) return std::nullopt;
    packing.widths.push_back(*width);
  }
  return packing;
}

// Looks through a rotary embedding and a norm of each head, with the reshapes around them.
Value* BeforeHeadwiseSteps(Value* operand) {
  constexpr int kMaxSteps = 8;
  Value* value = operand;
  bool has_step = false;
  for (int i = 0; i < kMaxSteps && value && value->producer(); ++i) {
    const Node& node = *value->producer();
    const bool is_step = node.op_type() == "RotaryEmbedding" || OperatorOf(node).inputs.gain != 0;
    if (!is_step && !node.IsAnyOf({"Reshape", "Transpose"})) break;
    has_step |= is_step;
    value = node.input(0);
  }
  return has_step ? value : operand;
}

std::optional<Packing> FindPacking(const Node& node, FusionContext& context) {
  Packing packing{.absorbs_product = context.support.AbsorbsProjections(node, context)};
  if (auto split = packing.absorbs_product ? FindSplitProjection(node, context) : std::nullopt)
    return split;
  for (int i = 0; i < 3; ++i) {
    Value* operand = BeforeHeadwiseSteps(node.input(i));
    packing.absorbs_product &= operand == node.input(i);
    const auto projection = ProjectionOf(operand, context);
    if (!projection || &operand->graph() != &node.graph()) return std::nullopt;
    packing.projections.push_back(*projection);
    packing.widths.push_back(ColumnsOf(*projection));
    if (projection->input != packing.projections[0].input) return std::nullopt;
  }
  if (!packing.absorbs_product && !context.support.GainsFromOneProduct()) return std::nullopt;
  return packing;
}

// Of the weights, or of the biases with zeros for those that are missing.
Ref AddPacked(const Packing& packing, Value* Projection::* member, Patch& patch) {
  if (packing.projections.size() == 1 && packing.projections[0].*member)
    return packing.projections[0].*member;
  std::vector<Tensor> parts;
  for (const Projection& projection : packing.projections) {
    const Value* part = projection.*member;
    parts.push_back(part
                        ? *part->constant()
                        : MakeTensor(projection.weight->constant()->type(), {ColumnsOf(projection)},
                                     std::vector<double>(ColumnsOf(projection))));
  }
  const bool is_weight = member == &Projection::weight;
  return patch.Constant(Concatenated(parts, is_weight ? 1 : 0),
                        packing.projections[0].weight->name() + (is_weight ? "_qkv" : "_qkv_bias"));
}

Rewrite Pack(const Node& node, const Packing& packing, FusionContext& context) {
  Patch patch;
  Value* input = packing.projections[0].input;
  const Ref weight = AddPacked(packing, &Projection::weight, patch);
  if (packing.absorbs_product) {
    const Ref bias = AddPacked(packing, &Projection::bias, patch);
    return context.support.AbsorbProjections(node, {input, weight, bias, packing.widths},
                                             std::move(patch));
  }
  Ref packed = patch.Add({"MatMul"}, {input, weight});
  if (std::ranges::any_of(packing.projections, &Projection::bias))
    packed = patch.Add({"Add"}, {packed, AddPacked(packing, &Projection::bias, patch)});
  const std::vector<Ref> parts = AddSplit(patch, context.opset, packed, 2, packing.widths);
  for (size_t i = 0; i < parts.size(); ++i) patch.Replace(packing.projections[i].result, parts[i]);
  return patch;
}

bool IsRoot(const Node& node, const std::vector<std::string_view>& roots) {
  return std::ranges::count(roots, QualifiedType(node)) > 0;
}

// The attention nodes whose weights have no other uses than in the same packing.
absl::flat_hash_set<const Node*> ChooseNodes(Model& model, FusionContext& context) {
  const std::vector<std::string_view> operators = context.support.AttentionOperators();
  using Weights = std::vector<const Value*>;
  std::vector<std::pair<const Node*, Weights>> candidates;
  absl::flat_hash_map<Weights, size_t> counts;
  for (const Node* node : AllNodes(model.graph())) {
    const auto packing = IsRoot(*node, operators) ? FindPacking(*node, context) : std::nullopt;
    if (!packing) continue;
    Weights weights;
    for (const Projection& projection : packing->projections) weights.push_back(projection.weight);
    ++counts[weights];
    candidates.emplace_back(node, std::move(weights));
  }
  absl::flat_hash_set<const Node*> chosen;
  for (const auto& [node, weights] : candidates) {
    const size_t count = counts[weights];
    const auto all_go = [&](const Value* weight) {
      return weight->uses().size() == count && std::ranges::count(weights, weight) == 1;
    };
    if (weights.size() == 1 || std::ranges::all_of(weights, all_go)) chosen.insert(node);
  }
  return chosen;
}

}  // namespace

Pass PackProjectionsPass(const FusionSupport& support) {
  const auto run = [&support](Model& model, PassContext& pass) {
    ShapeAnalysis& shapes = pass.usual_shapes.For(model.graph());
    FusionContext context{{shapes, pass.resources, pass.runtime, model.opset()},
                          SettingsFor(support, pass),
                          pass.shapes};
    const absl::flat_hash_set<const Node*> chosen = ChooseNodes(model, context);
    const auto match = [&](const Node& node, MatchContext&) {
      const auto packing = chosen.contains(&node) ? FindPacking(node, context) : std::nullopt;
      return packing ? Pack(node, *packing, context)
                     : Decline("its projections are not worth packing");
    };
    return RunPatterns({{support.AttentionOperators(), match}}, model, pass, shapes);
  };
  return {"pack-projections",
          "Compute the queries, keys and values of fused attention in one product", run,
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
