#include "passes/quantize/lowering.h"

#include <utility>

#include "toolkit/base/status.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

enum AttentionInput { kBias = 2, kMask, kPast, kAttentionBias, kPastLength };

Ref AddTimes(Patch& patch, Ref value, float factor, DataType type) {
  if (factor == 1) return value;
  return patch.Add({"Mul"}, {value, patch.Constant(MakeScalar(type, factor))});
}

bool IsBiasOf(const Value* value, int64_t channels) {
  return ConstantOf(value) && value->constant()->dims() == Dims{channels};
}

void ReplaceMatrixProduct(const Node& node, DataType type, int64_t channels, bool takes_bias,
                          Lowering::Multiply multiply, Patch& patch) {
  const float alpha = node.Float("alpha", 1);
  const float beta = node.Float("beta", 1);
  Value* result = node.output();
  Value* addend = beta == 0 ? nullptr : node.input(2);
  takes_bias &= alpha == 1 && beta == 1;
  if (const Node* add = SoleUser(result, "Add");
      add && takes_bias && !addend && &add->graph() == &node.graph()) {
    Value* other = add->input(add->input(0) == result ? 1 : 0);
    if (IsBiasOf(other, channels) && other->graph().Encloses(node.graph())) {
      addend = other;
      result = add->output();
    }
  }
  takes_bias &= IsBiasOf(addend, channels);
  const Ref input = AddTransposeIf(node.Int("transA", 0), patch, node.input(0));
  Ref product = AddTimes(patch, multiply(patch, input, takes_bias ? addend : nullptr), alpha, type);
  if (addend && !takes_bias) {
    product = patch.Add({"Add"}, {product, AddTimes(patch, addend, beta, type)});
  }
  patch.Replace(result, product);
}

// Attention ignores a mask of one column, which treats all keys alike. MultiHeadAttention refuses
// it.
Ref AddKeyMask(const Node& attention, int64_t opset, ShapeAnalysis& shapes, Patch& patch) {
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

void UnpackAttention(const Node& node, int64_t opset, int64_t channels, Lowering::Multiply multiply,
                     ShapeAnalysis& shapes, Patch& patch) {
  const Dims* sizes = node.Ints("qkv_hidden_sizes");
  const std::vector<Ref> parts = AddSplit(patch, opset, multiply(patch, node.input(0), nullptr), 2,
                                          sizes ? *sizes : Dims(3, channels / 3));
  Operation attention{.type = "MultiHeadAttention", .domain = kMicrosoftDomain};
  for (const char* name : {"num_heads", "scale", "unidirectional", "mask_filter_value"}) {
    if (const Attribute* it = node.FindAttribute(name)) attention.attributes.push_back(*it);
  }
  patch.Replace(node.output(),
                patch.Add(std::move(attention),
                          {parts[0], parts[1], parts[2], node.input(kBias),
                           AddKeyMask(node, opset, shapes, patch), node.input(kAttentionBias)}));
}

}  // namespace

absl::Status Lowering::Commit(Patch patch, Node& root) {
  // A node whose results nothing reads gains nothing, and may stay as it is.
  const bool is_dead = root.erased() || root.output()->uses().empty();
  if (root.erased() || applier_.Apply(std::move(patch), root, [](Node*) {}) || is_dead) {
    return absl::OkStatus();
  }
  return InternalError("could not quantize ", Describe(root));
}

absl::Status Lowering::ReplaceProduct(const Weight& weight, const WeightUse& use, bool takes_bias,
                                      Multiply multiply) {
  const int64_t channels = weight.Matrix().dims()[use.crosswise ? 0 : 1];
  Patch patch;
  if (use.kind == WeightUse::Kind::kAttention) {
    UnpackAttention(*use.node, opset(), channels, multiply, shapes_, patch);
  } else {
    ReplaceMatrixProduct(*use.node, weight.tensor.type(), channels, takes_bias, multiply, patch);
  }
  return Commit(std::move(patch), *use.node);
}

absl::Status Lowering::ReplaceOperand(const WeightUse& use, Ref operand, Patch patch) {
  use.node->RemoveAttribute("transB");
  patch.SetInput(*use.node, 1, operand);
  return Commit(std::move(patch), *use.node);
}

bool CanUnpackAttention(const Node& attention, ShapeAnalysis& shapes) {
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

Ref AddTransposeIf(bool condition, Patch& patch, Ref matrix) {
  return condition ? patch.Add({"Transpose", {{"perm", Dims{1, 0}}}}, {matrix}) : matrix;
}

Ref AddCast(Patch& patch, Ref value, DataType from, DataType to) {
  return from == to ? value : patch.Add({"Cast", {{"to", to}}}, {value});
}

}  // namespace onnxmill::internal
