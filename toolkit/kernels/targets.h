#pragma once

// Included before any Highway header. On x86 it leaves SSE2, AVX2 and AVX-512: the kernels wait
// for memory, so the targets in between would only add compile time. On Arm it leaves plain
// NEON, which Highway calls NEON_WITHOUT_AES.
#include "hwy/detect_compiler_arch.h"

#define HWY_DISABLED_TARGETS                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | \
   HWY_NEON_BF16 | HWY_ALL_SVE)
