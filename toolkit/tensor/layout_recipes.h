#pragma once

#include <cstdint>
#include <vector>

#include "toolkit/tensor/tensor.h"

// Tensors that rearrange the elements of others. Making one reads nothing. Elements must be whole
// bytes, and axes are counted from 0.
namespace onnxmill::internal {

// Axis i of the result is axis permutation[i] of `tensor`. Successive transposes collapse.
Tensor Transposed(const Tensor& tensor, const std::vector<int64_t>& permutation);

// The elements from `begin` up to `end` along `axis`.
Tensor Sliced(const Tensor& tensor, int axis, int64_t begin, int64_t end);

// The parts must agree in type and in all dimensions but `axis`.
Tensor Concatenated(const std::vector<Tensor>& parts, int axis);

}  // namespace onnxmill::internal
