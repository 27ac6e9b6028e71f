#include "passes/quantize/lowering.h"

#include <algorithm>
#include <utility>

#include "toolkit/base/status.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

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

}  // namespace

absl::Status Lowering::Commit(Patch patch, Node& root) {
  // A node whose results nothing reads gains nothing, and may stay as it is.
  const auto is_unread = [](const Value* it) { return it->uses().empty(); };
  const bool is_dead = root.erased() || std::ranges::all_of(root.outputs(), is_unread);
  if (root.erased() || applier_.Apply(std::move(patch), root, [](Node*) {}) || is_dead) {
    return absl::OkStatus();
  }
  return InternalError("could not quantize ", Describe(root));
}

absl::Status Lowering::ReplaceProduct(const Weight& weight, const WeightUse& use, bool takes_bias,
                                      Multiply multiply) {
  const int64_t channels = weight.Matrix().dims()[use.crosswise ? 0 : 1];
  Patch patch;
  ReplaceMatrixProduct(*use.node, weight.tensor.type(), channels, takes_bias, multiply, patch);
  return Commit(std::move(patch), *use.node);
}

absl::Status Lowering::ReplaceOperand(const WeightUse& use, Ref operand, Patch patch) {
  use.node->RemoveAttribute("transB");
  patch.SetInput(*use.node, 1, operand);
  return Commit(std::move(patch), *use.node);
}

Ref AddTransposeIf(bool condition, Patch& patch, Ref matrix) {
  return condition ? patch.Add({"Transpose", {{"perm", Dims{1, 0}}}}, {matrix}) : matrix;
}

}  // namespace onnxmill::internal
