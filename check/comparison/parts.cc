#include "check/comparison/parts.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"

namespace onnxmill::internal {
namespace {

constexpr double kGap = 16;
// With fewer elements, a slice may be small by chance.
constexpr int64_t kFewestElements = 8;
constexpr int64_t kMostSlices = 1 << 16;
// Against the largest slice. A part below this may be all that is left of a cancellation, so its
// error is measured as if it had this size.
constexpr double kLeastScale = 1e-5;

std::string DescribePart(std::span<const size_t> indices, int axis) {
  const auto [first, last] = std::ranges::minmax(indices);
  if (first == last) return absl::StrCat("index ", first, " of axis ", axis);
  const bool is_run = last - first + 1 == indices.size();
  return absl::StrCat(is_run ? "indices " : absl::StrCat(indices.size(), " indices from "), first,
                      " to ", last, " of axis ", axis);
}

}  // namespace

PartTally::PartTally(const Dims& dims) {
  const int64_t total = ElementCount(dims);
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] < 2 || dims[axis] > kMostSlices || total / dims[axis] < kFewestElements)
      continue;
    axes_.push_back(
        {axis, ElementCount(std::span(dims).subspan(axis + 1)), std::vector<Slice>(dims[axis])});
  }
}

void PartTally::Add(int64_t element, double expected, double actual) {
  for (Axis& axis : axes_) {
    if (element == axis.run_end && element > 0) {
      if (++axis.current == axis.slices.size()) axis.current = 0;
      axis.run_end += axis.stride;
    } else if (element >= axis.run_end) {
      axis.current = element / axis.stride % std::ssize(axis.slices);
      axis.run_end = (element / axis.stride + 1) * axis.stride;
    }
    Slice& slice = axis.slices[axis.current];
    slice.expected += expected * expected;
    slice.actual += actual * actual;
    slice.error += (actual - expected) * (actual - expected);
    ++slice.count;
    slice.zeros += expected == 0;
  }
}

PartError PartTally::Worst() const {
  PartError worst;
  for (const Axis& axis : axes_) FindWorst(axis, worst);
  return worst;
}

void PartTally::FindWorst(const Axis& axis, PartError& worst) {
  std::vector<size_t> order;
  for (size_t i = 0; i < axis.slices.size(); ++i) {
    const Slice& slice = axis.slices[i];
    // A channel that a Relu nearly always shuts is small for that reason, not by its scale.
    if (slice.count >= kFewestElements && 2 * slice.zeros <= slice.count) order.push_back(i);
  }
  const auto mean_square = [&](size_t index) { return axis.slices[index].mean_square(); };
  std::ranges::stable_sort(order, std::greater(), mean_square);

  for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    Slice part;
    do {
      const Slice& slice = axis.slices[order[end++]];
      part.expected += slice.expected;
      part.actual += slice.actual;
      part.error += slice.error;
      part.count += slice.count;
    } while (end < order.size() &&
             mean_square(order[end]) * kGap * kGap > mean_square(order[end - 1]));
    if (begin == 0) continue;  // The whole stands for its largest part.
    const double least =
        kLeastScale * kLeastScale * mean_square(order[0]) * static_cast<double>(part.count);
    const double relative = std::sqrt(part.error / std::max({part.expected, part.actual, least}));
    if (relative > worst.relative)
      worst = {relative, DescribePart(std::span(order).subspan(begin, end - begin), axis.index)};
  }
}

}  // namespace onnxmill::internal
