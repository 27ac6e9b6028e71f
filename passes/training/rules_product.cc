// Gradients of matrix products.

#include <numeric>

#include "passes/training/rule.h"

namespace onnxmill::internal {
namespace {

Value* SwapLastAxes(Emitter& e, Value* value, int rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return e.Transpose(value, order);
}

// The usual product with a weight. One Gemm over all the rows spares a gradient per batch.
Gradient MatMulByMatrix(Backward& b) {
  Emitter& e = b.e;
  if (b.input == 0) return e.Op("MatMul", {b.g(), e.Transpose(b.x(1), {1, 0})});
  const auto rows = [&](Value* value) { return e.Op("Flatten", {value}, {{"axis", -1}}); };
  return e.Op("Gemm", {rows(b.x()), rows(b.g())}, {{"transA", 1}});
}

Gradient MatMul(Backward& b) {
  Emitter& e = b.e;
  MILL_ASSIGN_OR_RETURN(const int right_rank, b.RankOf(b.x(1)));
  if (right_rank == 2) return MatMulByMatrix(b);
  MILL_ASSIGN_OR_RETURN(const int left_rank, b.RankOf(b.x()));
  if (left_rank == 0 || right_rank == 0) return ModelError("an operand is a scalar");
  Value* left = b.x();
  Value* right = b.x(1);
  Value* g = b.g();
  const auto add_axis = [&](Value*& vector, int64_t axis) {
    vector = e.Op("Unsqueeze", {vector, e.Ints({axis})});
    g = e.Op("Unsqueeze", {g, e.Ints({axis})});
  };
  if (right_rank == 1) add_axis(right, -1);
  if (left_rank == 1) add_axis(left, -2);
  Value* gradient =
      b.input == 0
          ? e.SumTo(e.Op("MatMul", {g, SwapLastAxes(e, right, std::max(right_rank, 2))}), left)
          : e.SumTo(e.Op("MatMul", {SwapLastAxes(e, left, std::max(left_rank, 2)), g}), right);
  return (b.input == 0 ? left_rank : right_rank) == 1 ? e.Flat(gradient) : gradient;
}

Gradient Gemm(Backward& b) {
  if (b.input == 2) return b.e.Scale(b.Unbroadcast(b.g()), b.node.Float("beta", 1));
  const bool flips_a = b.node.Int("transA", 0) != 0;
  const bool flips_b = b.node.Int("transB", 0) != 0;
  const auto product = [&](Value* left, bool flips_left, Value* right, bool flips_right) {
    return b.e.Op("Gemm", {left, right},
                  {{"alpha", b.node.Float("alpha", 1)},
                   {"transA", int{flips_left}},
                   {"transB", int{flips_right}}});
  };
  if (b.input == 0)
    return flips_a ? product(b.x(1), flips_b, b.g(), true)
                   : product(b.g(), false, b.x(1), !flips_b);
  return flips_b ? product(b.g(), true, b.x(), flips_a) : product(b.x(), !flips_a, b.g(), false);
}

}  // namespace

GradientRules ProductRules() { return {{"Gemm", Gemm}, {"MatMul", MatMul}}; }

}  // namespace onnxmill::internal
