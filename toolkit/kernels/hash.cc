#include "toolkit/kernels/hash.h"

#include "toolkit/kernels/targets.h"

// xxHash has a loop for each instruction set. These switches, those of its own dispatcher, make it
// compile them all.
#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#if HWY_ARCH_X86
#include <immintrin.h>
#define XXH_X86DISPATCH
#define XXH_DISPATCH_AVX2 1
#define XXH_DISPATCH_AVX512 1
#define XXH_TARGET_SSE2 __attribute__((target("sse2")))
#define XXH_TARGET_AVX2 __attribute__((target("avx2")))
#define XXH_TARGET_AVX512 __attribute__((target("avx512f")))
#endif
#include "xxhash.h"
#endif

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/hash.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {

uint64_t HashLong(const void* bytes, size_t count, uint64_t seed) {
#if HWY_TARGET <= HWY_AVX3
  return XXH3_hashLong_64b_withSeed_internal(bytes, count, seed, XXH3_accumulate_avx512,
                                             XXH3_scrambleAcc_avx512, XXH3_initCustomSecret_avx512);
#elif HWY_TARGET == HWY_AVX2
  return XXH3_hashLong_64b_withSeed_internal(bytes, count, seed, XXH3_accumulate_avx2,
                                             XXH3_scrambleAcc_avx2, XXH3_initCustomSecret_avx2);
#else
  return XXH3_64bits_withSeed(bytes, count, seed);
#endif
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(HashLong);

uint64_t Hash(const void* bytes, size_t count, uint64_t seed) {
  if (count <= XXH3_MIDSIZE_MAX) return XXH3_64bits_withSeed(bytes, count, seed);
  return HWY_DYNAMIC_DISPATCH(HashLong)(bytes, count, seed);
}

}  // namespace onnxmill::internal::kernels
#endif
