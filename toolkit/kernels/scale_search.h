#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxmill::internal::kernels {

inline constexpr size_t kMaxBlockSize = 256;
// No scale is nearer to zero, so that it can be divided by, and multiplied without going denormal.
inline constexpr float kLeastScale = 0x1p-100f;

// Takes each column of a dense matrix of at most kMaxBlockSize rows as one block, and looks for the
// scale and zero point under which codes from 0 to 2^bits - 1 give the least sum of
// importance[row] * (1/2 + (value / largest magnitude)^2) * error^2. The range from minimum to
// maximum is among those tried. The best scale then grows slightly, so that the values which the
// codes stand for are, on average, as large as the given ones.
//
// A symmetric block has the zero point 2^(bits - 1), and a scale of either sign, so that the one
// more code below zero serves whichever side needs it. Values that are not finite count as 0.
// `importance` is within (0, 1]. The results are the same on every CPU.
void SearchScales(const float* values, size_t rows, size_t columns, const float* importance,
                  int bits, bool symmetric, float* scales, uint8_t* zero_points);

}  // namespace onnxmill::internal::kernels
