#include "toolkit/tensor/axes.h"

#include <algorithm>
#include <numeric>

namespace onnxmill::internal {

Dims AxisRange(int64_t first, int64_t end) {
  Dims axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims Permuted(const Dims& values, const Dims& permutation) {
  Dims result;
  for (const int64_t axis : permutation) result.push_back(values[axis]);
  return result;
}

Dims InversePermutation(const Dims& permutation) {
  Dims inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

}  // namespace onnxmill::internal
