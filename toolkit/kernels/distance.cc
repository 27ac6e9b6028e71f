#include "toolkit/kernels/distance.h"

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/distance.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

Distance MeasureDistanceOnTarget(const float* a, const float* b, size_t count) {
  const hn::ScalableTag<float> tag;
  const size_t lanes = hn::Lanes(tag);
  auto errors = hn::Zero(tag), sizes = errors, largest = errors;
  const auto take = [&](auto x, auto y) HWY_ATTR {
    const auto error = hn::AbsDiff(x, y);
    errors = hn::MulAdd(error, error, errors);
    sizes = hn::MulAdd(x, x, sizes);
    largest = hn::Max(largest, error);
  };
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) take(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i));
  take(hn::LoadN(tag, a + i, count - i), hn::LoadN(tag, b + i, count - i));
  return {hn::ReduceSum(tag, errors), hn::ReduceSum(tag, sizes), hn::ReduceMax(tag, largest)};
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(MeasureDistanceOnTarget);

Distance MeasureDistance(const float* a, const float* b, size_t count) {
  return HWY_DYNAMIC_DISPATCH(MeasureDistanceOnTarget)(a, b, count);
}

}  // namespace onnxmill::internal::kernels
#endif
