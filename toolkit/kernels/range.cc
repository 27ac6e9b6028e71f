#include "toolkit/kernels/range.h"

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/range.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

Range FindRangeOnTarget(const float* values, size_t count) {
  if (count == 0) return {};
  const hn::ScalableTag<float> tag;
  const size_t lanes = hn::Lanes(tag);
  const auto infinity = hn::Inf(tag);
  auto low = infinity;
  auto high = hn::Neg(infinity);
  auto all_finite = hn::FirstN(tag, lanes);
  const auto take = [&](auto vector) HWY_ATTR {
    const auto finite = hn::Lt(hn::Abs(vector), infinity);
    low = hn::Min(low, hn::IfThenElse(finite, vector, infinity));
    high = hn::Max(high, hn::IfThenElse(finite, vector, hn::Neg(infinity)));
    all_finite = hn::And(all_finite, finite);
  };
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) take(hn::LoadU(tag, values + i));
  take(hn::LoadNOr(hn::Set(tag, values[0]), tag, values + i, count - i));
  // Which of the two zeros wins depends on the lanes; adding zero makes both positive.
  return {hn::ReduceMin(tag, low) + 0.0f, hn::ReduceMax(tag, high) + 0.0f,
          !hn::AllTrue(tag, all_finite)};
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(FindRangeOnTarget);

Range FindRange(const float* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(FindRangeOnTarget)(values, count);
}

}  // namespace onnxmill::internal::kernels
#endif
