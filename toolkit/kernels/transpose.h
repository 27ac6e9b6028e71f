#pragma once

#include <cstddef>

namespace onnxmill::internal::kernels {

// out[c * out_stride + r] = in[r * in_stride + c], for elements of `element_bytes` each. Strides
// count elements.
void Transpose(const void* in, size_t in_stride, size_t rows, size_t columns, size_t element_bytes,
               void* out, size_t out_stride);

}  // namespace onnxmill::internal::kernels
