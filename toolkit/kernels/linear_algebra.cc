#include "toolkit/kernels/linear_algebra.h"

namespace onnxmill::internal::kernels {

const LinearAlgebra& BestAlgebra() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq")) return kAvx512Algebra;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return kAvx2Algebra;
#endif
  return kBaselineAlgebra;
}

}  // namespace onnxmill::internal::kernels
