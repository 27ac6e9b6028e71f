#include "toolkit/kernels/linear_algebra.h"

namespace onnxmill::internal::kernels {

const LinearAlgebra& BestAlgebra() {
  if (__builtin_cpu_supports("avx512dq")) return kAvx512Algebra;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? kAvx2Algebra
                                                                         : kBaselineAlgebra;
}

}  // namespace onnxmill::internal::kernels
