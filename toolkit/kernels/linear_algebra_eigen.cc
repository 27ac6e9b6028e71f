// Defines the table that ONNXMILL_ALGEBRA names. Each compilation also renames Eigen's namespace,
// so that the linker can't give one table a function that was compiled for another.

#include "eigen3/Eigen/Cholesky"
#include "eigen3/Eigen/Core"
#include "toolkit/kernels/linear_algebra.h"

namespace onnxmill::internal::kernels {
namespace {

// Eigen is fastest on columns, so it sees each matrix as its transpose.
using Transpose = Eigen::Map<Eigen::MatrixXf, Eigen::Unaligned, Eigen::OuterStride<>>;

Transpose TransposeOf(MatrixView view) {
  return {view.data, view.columns, view.rows, Eigen::OuterStride<>(view.stride)};
}

void AddTransposedProduct(MatrixView a, MatrixView b, MatrixView sum) {
  TransposeOf(sum).noalias() += TransposeOf(b) * TransposeOf(a).transpose();
}

bool FactorCholesky(MatrixView matrix) {
  Transpose transpose = TransposeOf(matrix);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>, Eigen::Upper>(transpose).info() == Eigen::Success;
}

void SolveLower(MatrixView lower, MatrixView x) {
  TransposeOf(lower).triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(TransposeOf(x));
}

}  // namespace

const LinearAlgebra ONNXMILL_ALGEBRA = {AddTransposedProduct, FactorCholesky, SolveLower};

}  // namespace onnxmill::internal::kernels
