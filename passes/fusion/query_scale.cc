// Moves a factor of the scores onto the queries, where it is no constant number: one for each head,
// or one that is computed. Attention is then in the form that is matched.

#include "passes/fusion/algebra.h"
#include "passes/fusion/builder.h"
#include "passes/fusion/support.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {
namespace {

Rewrite MatchScale(const Node& scaling, FusionContext& context) {
  if (!context.support.HasAttention(context.opset))
    return Decline("the opset has no attention operator");
  const int side = scaling.Is("Mul") && !ExclusiveProducer(scaling.input(0), "MatMul") ? 1 : 0;
  const Node* product = ExclusiveProducer(scaling.input(side), "MatMul");
  if (!product || product->input(1)->constant() || ScalingOf(&scaling) || !LeadsToSoftmax(scaling))
    return Decline("it is no such factor of scores");
  Value* factor = scaling.input(1 - side);
  const auto& sizes = context.facts(factor).shape;
  const auto& queries = context.facts(product->input(0)).shape;
  if (!sizes || !queries || queries->size() < 2 || context.facts(product->input(1)).rank() < 2 ||
      !IsFloat(context.facts(factor).type) || (!sizes->empty() && sizes->back() != 1) ||
      Enlarges(*sizes, *queries))
    return Decline("it may differ between keys, or be larger than the queries");
  Patch patch;
  const Ref scaled = patch.Add({scaling.op_type()}, {product->input(0), factor});
  patch.Replace(scaling.output(), patch.Add({"MatMul"}, {scaled, product->input(1)}));
  return patch;
}

}  // namespace

Fusion QueryScaleFusion() { return {{"Div", "Mul"}, MatchScale}; }

}  // namespace onnxmill::internal
