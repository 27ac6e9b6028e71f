#pragma once

#include "toolkit/tensor/tensor.h"

// Tensors computed element by element from others. Making one reads nothing.
namespace onnxmill::internal {

// Converts between the IsFloat types, by way of float32, rounding to nearest-even. Narrowing a
// tensor that was widened gives the original handle.
Tensor Converted(const Tensor& tensor, DataType type);

// tensor * factors, computed in float32 and rounded to the type of `tensor`, which is float,
// float16 or bfloat16. `factors` is small, has the same rank, and broadcasts to `tensor`.
Tensor Scaled(const Tensor& tensor, const Tensor& factors);

}  // namespace onnxmill::internal
