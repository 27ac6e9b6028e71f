#pragma once

#include <cstddef>
#include <cstdint>

// Conversions between float32 and the bits of the 16-bit floats. Narrowing rounds to nearest-even
// and overflows to infinity; NaN stays NaN.
namespace onnxmill::internal::kernels {

void FloatToHalf(const float* in, size_t count, uint16_t* out);
void HalfToFloat(const uint16_t* in, size_t count, float* out);
void FloatToBfloat(const float* in, size_t count, uint16_t* out);
void BfloatToFloat(const uint16_t* in, size_t count, float* out);

}  // namespace onnxmill::internal::kernels
