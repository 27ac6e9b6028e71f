#pragma once

#include <cstdint>

#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal {

// first, first + 1, ..., end - 1.
Dims AxisRange(int64_t first, int64_t end);

// Element i of the result is values[permutation[i]]. Where `values` is a permutation too, the
// result does that one first and then the other.
Dims Permuted(const Dims& values, const Dims& permutation);
Dims InversePermutation(const Dims& permutation);

}  // namespace onnxmill::internal
