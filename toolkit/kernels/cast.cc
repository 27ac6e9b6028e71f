#include "toolkit/kernels/cast.h"

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/cast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename Narrow>
void NarrowTo(const float* in, size_t count, uint16_t* out) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<Narrow, decltype(wide)> narrow;
  const hn::Rebind<uint16_t, decltype(wide)> bits;
  const size_t lanes = hn::Lanes(wide);
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(hn::BitCast(bits, hn::DemoteTo(narrow, hn::LoadU(wide, in + i))), bits, out + i);
  }
  const auto tail = hn::DemoteTo(narrow, hn::LoadN(wide, in + i, count - i));
  hn::StoreN(hn::BitCast(bits, tail), bits, out + i, count - i);
}

template <typename Narrow>
void WidenFrom(const uint16_t* in, size_t count, float* out) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<Narrow, decltype(wide)> narrow;
  const hn::Rebind<uint16_t, decltype(wide)> bits;
  const size_t lanes = hn::Lanes(wide);
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(hn::PromoteTo(wide, hn::BitCast(narrow, hn::LoadU(bits, in + i))), wide, out + i);
  }
  const auto tail = hn::BitCast(narrow, hn::LoadN(bits, in + i, count - i));
  hn::StoreN(hn::PromoteTo(wide, tail), wide, out + i, count - i);
}

}  // namespace onnxmill::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::kernels {

void FloatToHalf(const float* in, size_t count, uint16_t* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(NarrowTo<hwy::float16_t>)(in, count, out);
}

void HalfToFloat(const uint16_t* in, size_t count, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(WidenFrom<hwy::float16_t>)(in, count, out);
}

void FloatToBfloat(const float* in, size_t count, uint16_t* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(NarrowTo<hwy::bfloat16_t>)(in, count, out);
}

void BfloatToFloat(const uint16_t* in, size_t count, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(WidenFrom<hwy::bfloat16_t>)(in, count, out);
}

}  // namespace onnxmill::kernels
#endif
