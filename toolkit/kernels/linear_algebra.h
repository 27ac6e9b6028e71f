#pragma once

#include <cstdint>

// Dense float32 algebra on Eigen, on the caller's thread. Results are repeatable on one machine for
// operands at equally aligned addresses, but their last bits differ between CPUs.
namespace onnxmill::internal::kernels {

// A row-major matrix in someone else's memory.
struct MatrixView {
  float* data;
  int64_t rows;
  int64_t columns;
  int64_t stride;  // From one row to the next.
};

struct LinearAlgebra {
  // sum += transpose(a) * b.
  void (*add_transposed_product)(MatrixView a, MatrixView b, MatrixView sum);
  // Replaces the lower triangle of a symmetric matrix by the L for which it is L * transpose(L).
  // Only that triangle is read. False if the matrix is not positive definite.
  bool (*factor_cholesky)(MatrixView matrix);
  // x = inverse(L) * x, for the lower triangle L of `lower`.
  void (*solve_lower)(MatrixView lower, MatrixView x);
};

// Eigen chooses its instructions as it is compiled, so it is compiled once for each of these. The
// last two exist only on x86-64.
extern const LinearAlgebra kBaselineAlgebra;
extern const LinearAlgebra kAvx2Algebra;
extern const LinearAlgebra kAvx512Algebra;

// The fastest that this CPU runs.
const LinearAlgebra& BestAlgebra();

}  // namespace onnxmill::internal::kernels
