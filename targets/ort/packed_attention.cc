#include "targets/ort/packed_attention.h"

#include <utility>
#include <vector>

#include "passes/quantize/dynamic.h"
#include "passes/quantize/int8_weight.h"
#include "targets/ort/operation.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal::ort {
namespace {

enum AttentionInput { kBias = 2, kMask, kPast, kAttentionBias, kPastLength };

// With the attributes that the three attention operators share.
Operation OperationLike(const Node& attention, const char* type) {
  Operation operation = OwnOperation(type);
  for (const char* name : {"num_heads", "scale", "unidirectional", "mask_filter_value"}) {
    if (const Attribute* it = attention.FindAttribute(name)) operation.attributes.push_back(*it);
  }
  return operation;
}

// Attention ignores a mask of one column, which treats all keys alike. MultiHeadAttention refuses
// it.
Ref AddMaskUnlessOneColumn(const Node& attention, int64_t opset, ShapeAnalysis& shapes,
                           Patch& patch) {
  Value* mask = attention.input(kMask);
  const Facts& facts = shapes.Of(mask);
  if (facts.rank() != 2 || NeverEqual(facts.dim(1), 1)) return mask;
  if (facts.dim(1) == 1) return {};
  const Facts& input = shapes.Of(attention.input(0));
  if (input.rank() == 3 && MeantAlike(facts.dim(1), input.dim(1))) return mask;
  const Ref sizes =
      AddSlice(patch, opset, patch.Add({"Shape"}, {attention.input(0)}), {0}, {2}, {0});
  return patch.Add({"Expand"}, {mask, sizes});
}

}  // namespace

bool SuitsQAttention(const Weight& weight, const WeightUse& use) {
  if (use.kind != WeightUse::Kind::kAttention) return false;
  const Node& attention = *use.node;
  const Dims* sizes = attention.Ints("qkv_hidden_sizes");
  const bool has_equal_parts = !sizes || (sizes->size() == 3 && (*sizes)[0] == (*sizes)[2]);
  return weight.tensor.type() == DataType::kFloat && has_equal_parts && attention.input(kBias) &&
         !attention.input(kAttentionBias) && !attention.input(kPastLength) &&
         !attention.Int("do_rotary", 0);
}

absl::Status LowerToQAttention(const Weight& weight, const WeightUse& use, Lowering& lowering) {
  const Node& node = *use.node;
  Patch patch;
  const QuantizedInput x = AddDynamicQuantize(patch, AddSmoothing(patch, weight, node.input(0)));
  const std::vector<Value*> results = node.outputs();
  const std::vector<Ref> outputs = patch.AddWithOutputs(
      OperationLike(node, "QAttention"),
      {x.codes, AddCodes(patch, weight, use), node.input(kBias), x.scale, AddScales(patch, weight),
       node.input(kMask), x.zero_point, nullptr, node.input(kPast)},
      std::vector<bool>(results.size(), true));
  for (size_t i = 0; i < results.size(); ++i) patch.Replace(results[i], outputs[i]);
  return lowering.Commit(std::move(patch), *use.node);
}

bool HasSeparateProduct(const WeightUse& use, ShapeAnalysis& shapes) {
  if (use.kind != WeightUse::Kind::kAttention) return true;
  const Node& attention = *use.node;
  if (attention.input(kPast) || attention.input(kPastLength) || attention.Int("do_rotary", 0) ||
      (attention.output(1) && !attention.output(1)->uses().empty())) {
    return false;
  }
  if (!attention.input(kMask)) return true;
  const Facts& mask = shapes.Of(attention.input(kMask));
  const Facts& input = shapes.Of(attention.input(0));
  // A vector may also hold the starts of the sequences, which MultiHeadAttention does not take.
  if (mask.rank() == 1) return input.rank() == 3 && MeantAlike(mask.dim(0), input.dim(0));
  return mask.rank() == 2 || mask.rank() == 3;
}

absl::Status ReplaceAnyProduct(const Weight& weight, const WeightUse& use, bool takes_bias,
                               Lowering& lowering, Lowering::Multiply multiply) {
  if (use.kind != WeightUse::Kind::kAttention)
    return lowering.ReplaceProduct(weight, use, takes_bias, multiply);
  const Node& node = *use.node;
  const int64_t channels = weight.Matrix().dims()[use.crosswise ? 0 : 1];
  const Dims* sizes = node.Ints("qkv_hidden_sizes");
  Patch patch;
  const std::vector<Ref> parts =
      AddSplit(patch, lowering.opset(), multiply(patch, node.input(0), nullptr), 2,
               sizes ? *sizes : Dims(3, channels / 3));
  const Ref mask = AddMaskUnlessOneColumn(node, lowering.opset(), lowering.shapes(), patch);
  patch.Replace(node.output(), patch.Add(OperationLike(node, "MultiHeadAttention"),
                                         {parts[0], parts[1], parts[2], node.input(kBias), mask,
                                          node.input(kAttentionBias)}));
  return lowering.Commit(std::move(patch), *use.node);
}

}  // namespace onnxmill::internal::ort
