// Gradients of matrix products.

#include "passes/training/rule.h"
#include "toolkit/tensor/axes.h"

namespace onnxmill::internal {
namespace {

Value* SwapLastAxes(MathBuilder& m, Value* value, int rank) {
  Dims order = AxisRange(0, rank);
  std::swap(order[rank - 1], order[rank - 2]);
  return AddTranspose(m, value, order);
}

// The usual product with a weight. One Gemm over all the rows spares a gradient per batch.
Gradient MatMulByMatrix(Backward& b) {
  MathBuilder& m = b.m;
  if (b.input == 0) return m.Add({"MatMul"}, {b.g(), AddTranspose(m, b.x(1), {1, 0})});
  const auto rows = [&](Value* value) { return m.Add({"Flatten", {{"axis", -1}}}, {value}); };
  return m.Add({"Gemm", {{"transA", 1}}}, {rows(b.x()), rows(b.g())});
}

Gradient MatMul(Backward& b) {
  MathBuilder& m = b.m;
  MILL_ASSIGN_OR_RETURN(const int right_rank, b.RankOf(b.x(1)));
  if (right_rank == 2) return MatMulByMatrix(b);
  MILL_ASSIGN_OR_RETURN(const int left_rank, b.RankOf(b.x()));
  if (left_rank == 0 || right_rank == 0) return ModelError("an operand is a scalar");
  Value* left = b.x();
  Value* right = b.x(1);
  Value* g = b.g();
  const auto add_axis = [&](Value*& vector, int64_t axis) {
    vector = m.Add({"Unsqueeze"}, {vector, m.Ints({axis})});
    g = m.Add({"Unsqueeze"}, {g, m.Ints({axis})});
  };
  if (right_rank == 1) add_axis(right, -1);
  if (left_rank == 1) add_axis(left, -2);
  Value* gradient =
      b.input == 0
          ? m.SumTo(m.Add({"MatMul"}, {g, SwapLastAxes(m, right, std::max(right_rank, 2))}), left)
          : m.SumTo(m.Add({"MatMul"}, {SwapLastAxes(m, left, std::max(left_rank, 2)), g}), right);
  return (b.input == 0 ? left_rank : right_rank) == 1 ? m.Flat(gradient) : gradient;
}

Gradient Gemm(Backward& b) {
  if (b.input == 2) return b.m.Scale(b.Unbroadcast(b.g()), b.node.Float("beta", 1));
  const bool flips_a = b.node.Int("transA", 0) != 0;
  const bool flips_b = b.node.Int("transB", 0) != 0;
  const auto product = [&](Value* left, bool flips_left, Value* right, bool flips_right) {
    return b.m.Add({"Gemm",
                    {{"alpha", b.node.Float("alpha", 1)},
                     {"transA", int{flips_left}},
                     {"transB", int{flips_right}}}},
                   {left, right});
  };
  if (b.input == 0)
    return flips_a ? product(b.x(1), flips_b, b.g(), true)
                   : product(b.g(), false, b.x(1), !flips_b);
  return flips_b ? product(b.g(), true, b.x(), flips_a) : product(b.x(), !flips_a, b.g(), false);
}

}  // namespace

GradientRules ProductRules() { return {{"Gemm", Gemm}, {"MatMul", MatMul}}; }

}  // namespace onnxmill::internal
