#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

inline constexpr double kLowestFloat16 = -kLargestFloat16;

// A run of the elements of a tensor of any size, whose type IsNumber.
absl::StatusOr<std::vector<double>> ReadNumbers(const Tensor& tensor, int64_t first, int64_t count);
absl::StatusOr<std::vector<double>> ReadNumbers(const Tensor& tensor);

}  // namespace onnxmill::internal
