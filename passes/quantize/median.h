#pragma once

#include <algorithm>
#include <vector>

namespace onnxmill::internal {

// The upper one, of an even number. 0 if there are none.
inline double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace onnxmill::internal
