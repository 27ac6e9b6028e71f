#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>

namespace onnxmill::internal::kernels {

struct Range {
  // Over the finite values; min > max when there are none.
  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();
  bool has_non_finite = false;

  float magnitude() const { return min > max ? 0 : std::max(-min, max); }
  void Merge(const Range& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    has_non_finite |= other.has_non_finite;
  }
};

Range FindRange(const float* values, size_t count);

}  // namespace onnxmill::internal::kernels
