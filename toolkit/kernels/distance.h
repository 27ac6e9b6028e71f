#pragma once

#include <cstddef>

namespace onnxmill::internal::kernels {

struct Distance {
  double squared_error = 0;  // The sum of (a - b)^2.
  double squared_size = 0;   // The sum of a^2.
  double largest_error = 0;
};

// It sums in float32, so it is for a few thousand elements at a time, and its last digits depend on
// the processor. A value that is not finite leaves a sum that is not.
Distance MeasureDistance(const float* a, const float* b, size_t count);

}  // namespace onnxmill::internal::kernels
