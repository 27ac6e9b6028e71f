#pragma once

#include <cstddef>
#include <cstdint>

// Matrices here are dense and row-major, and each column has a scale of its own.
namespace onnxmill::internal::kernels {

// Raises magnitudes[c] to the largest |value| of column c. A NaN counts as infinite.
void RaiseColumnMagnitudes(const float* values, size_t rows, size_t columns, float* magnitudes);

// The integers that stand for values: those of int8 or of uint8, or fewer.
struct CodeRange {
  int lowest;
  int highest;
};

// code = value / scale, rounded to nearest-even, plus the zero point, clamped to `range`. A NaN
// gives the zero point. The rows of `codes` lie `codes_stride` bytes apart.
void QuantizeColumns(const float* values, size_t rows, size_t columns, const float* scales,
                     const uint8_t* zero_points, CodeRange range, uint8_t* codes,
                     size_t codes_stride);

// Joins the low halves of each two bytes, the first in the low half of the result.
void PackNibbles(const uint8_t* codes, size_t pairs, uint8_t* packed);

}  // namespace onnxmill::internal::kernels
