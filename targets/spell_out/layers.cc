// ONNX Runtime's activations and norms, as exporters spell them. Fusion may then form the standard
// operators.

#include "targets/spell_out/spellings.h"
#include "toolkit/tensor/axes.h"

namespace onnxmill::internal::spell_out {
namespace {

constexpr float kEpsilonOfSummedNorms = 1e-12F;

Rewrite SpellGelu(Speller& it) {
  const DataType type = it.in(0).type;
  if (!IsFloat(type)) return Decline("its type is not known");
  const Ref x = it.AddIf("Add", it.input(0), it.input(1));
  if (it.node.op_type() == "QuickGelu") {
    const float alpha = it.node.Float("alpha", 1.702F);
    const Ref scaled = alpha == 1 ? x : it.Add("Mul", {x, it.patch.Scalar(type, alpha)});
    return it.Finish({it.Add("Mul", {x, it.Add("Sigmoid", {scaled})})});
  }
  const bool uses_tanh = it.node.op_type() == "FastGelu";
  return it.Finish({it.Add("Mul", AddGeluFactors(it.patch, x, type, uses_tanh))});
}

// The statistics are in float32, as the fused operator's are. `axis` is negative.
Ref AddRmsNorm(Speller& it, Ref input, Value* gain, int64_t axis, float epsilon) {
  Patch& patch = it.patch;
  const DataType given = it.in(0).type;
  const DataType wide = given == DataType::kDouble ? given : DataType::kFloat;
  const Ref x = AddCast(patch, input, given, wide);
  const Ref mean = AddWithAxes(patch, it.context.opset, {"ReduceMean"},
                               it.Add("Pow", {x, patch.Scalar(wide, 2)}), AxisRange(axis, 0));
  const Ref root = it.Add("Sqrt", {it.Add("Add", {mean, patch.Scalar(wide, epsilon)})});
  return it.Add(
      "Mul", {AddCast(patch, it.Add("Div", {x, root}), wide, it.context.facts(gain).type), gain});
}

Rewrite SpellRmsNorm(Speller& it) {
  if (!IsFloat(it.in(0).type) || !IsFloat(it.in(1).type)) return Decline("its types are not known");
  int64_t axis = it.node.Int("axis", -1);
  if (axis >= 0 && it.in(0).rank() <= axis) return Decline("the rank of its input is not known");
  if (axis >= 0) axis -= it.in(0).rank();
  return it.Finish(
      {AddRmsNorm(it, it.input(0), it.input(1), axis, it.node.Float("epsilon", 1e-5F))});
}

Ref AddLayerNorm(Speller& it, Ref sum, Ref gain, Ref shift) {
  const float epsilon = it.node.Float("epsilon", kEpsilonOfSummedNorms);
  return it.patch.Add({"LayerNormalization", {{"axis", -1}, {"epsilon", epsilon}}},
                      {sum, gain, shift});
}

Rewrite SpellSkipNorm(Speller& it) {
  if (!IsFloat(it.in(0).type) || !IsFloat(it.in(2).type)) return Decline("its types are not known");
  const bool is_layer_norm = it.node.op_type() == "SkipLayerNormalization";
  const Ref biased = it.AddIf("Add", it.input(0), it.input(is_layer_norm ? 4 : 3));
  const Ref sum = it.Add("Add", {biased, it.input(1)});
  const Ref result = is_layer_norm ? AddLayerNorm(it, sum, it.input(2), it.input(3))
                                   : AddRmsNorm(it, sum, it.input(2), -1,
                                                it.node.Float("epsilon", kEpsilonOfSummedNorms));
  return it.Finish({result, {}, {}, sum});
}

Rewrite SpellEmbedding(Speller& it) {
  enum { kIds, kSegmentIds, kWords, kPositions, kSegments, kGain, kShift, kMask, kPositionIds };
  const Ref places =
      it.input(kPositionIds) ? it.input(kPositionIds) : it.Count(it.Length(it.input(kIds), 1));
  Ref sum = it.Add("Gather", {it.input(kWords), it.input(kIds)});
  if (it.input(kSegmentIds) && it.input(kSegments))
    sum = it.Add("Add", {sum, it.Add("Gather", {it.input(kSegments), it.input(kSegmentIds)})});
  sum = it.Add("Add", {sum, it.Add("Gather", {it.input(kPositions), places})});
  // The second output counts the tokens of each row that the mask keeps.
  Ref lengths;
  if (it.input(kMask)) {
    lengths = it.patch.Add({"ReduceSum", {{"keepdims", 0}}}, {it.input(kMask), it.patch.Ints({1})});
  }
  return it.Finish({AddLayerNorm(it, sum, it.input(kGain), it.input(kShift)), lengths, sum});
}

}  // namespace

void AddLayerSpellings(std::vector<Spelling>& all) {
  all.push_back({{"com.microsoft.BiasGelu", "com.microsoft.FastGelu", "com.microsoft.Gelu",
                  "com.microsoft.QuickGelu"},
                 SpellGelu,
                 since::kWhere});
  all.push_back({{"SimplifiedLayerNormalization"}, SpellRmsNorm, since::kNegativeAxes});
  all.push_back(
      {{"com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"},
       SpellSkipNorm});
  all.push_back({{"com.microsoft.EmbedLayerNormalization"}, SpellEmbedding});
}

}  // namespace onnxmill::internal::spell_out
