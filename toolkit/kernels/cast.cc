#include "toolkit/kernels/cast.h"

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/cast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Highway emulates float16 where the CPU lacks it, but widens infinity and NaN to numbers and
// narrows NaN with a payload of its own. The functions below give what the hardware gives.
template <typename Narrow>
constexpr bool kEmulated = hwy::IsSame<Narrow, hwy::float16_t>() && HWY_TARGET > HWY_AVX2;

using Wide = hn::ScalableTag<float>;
using WideBits = hn::RebindToUnsigned<Wide>;
using NarrowBits = hn::Rebind<uint16_t, Wide>;

template <typename Narrow>
HWY_INLINE hn::Vec<NarrowBits> NarrowVector(hn::Vec<Wide> values) {
  const auto rounded = hn::BitCast(NarrowBits(), hn::DemoteTo(hn::Rebind<Narrow, Wide>(), values));
  if constexpr (!kEmulated<Narrow>) return rounded;
  const WideBits tag;
  const auto bits = hn::BitCast(tag, values);
  const auto nan =
      hn::Or3(hn::And(hn::ShiftRight<16>(bits), hn::Set(tag, 0x8000)),
              hn::And(hn::ShiftRight<13>(bits), hn::Set(tag, 0x03ff)), hn::Set(tag, 0x7e00));
  const auto is_nan = hn::RebindMask(tag, hn::IsNaN(values));
  return hn::TruncateTo(NarrowBits(), hn::IfThenElse(is_nan, nan, hn::PromoteTo(tag, rounded)));
}

template <typename Narrow>
HWY_INLINE hn::Vec<Wide> WidenVector(hn::Vec<NarrowBits> bits) {
  const auto values = hn::PromoteTo(Wide(), hn::BitCast(hn::Rebind<Narrow, Wide>(), bits));
  if constexpr (!kEmulated<Narrow>) return values;
  const hn::RebindToSigned<Wide> tag;
  const auto magnitude = hn::And(hn::PromoteTo(tag, bits), hn::Set(tag, 0x7fff));
  const auto exponent =
      hn::IfThenElseZero(hn::Ge(magnitude, hn::Set(tag, 0x7c00)), hn::Set(tag, 0x7f800000));
  const auto quiet =
      hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(tag, 0x7c00)), hn::Set(tag, 0x00400000));
  return hn::Or(values, hn::BitCast(Wide(), hn::Or(exponent, quiet)));
}

template <typename Narrow>
void NarrowTo(const float* in, size_t count, uint16_t* out) {
  const size_t lanes = hn::Lanes(Wide());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(NarrowVector<Narrow>(hn::LoadU(Wide(), in + i)), NarrowBits(), out + i);
  }
  const auto tail = NarrowVector<Narrow>(hn::LoadN(Wide(), in + i, count - i));
  hn::StoreN(tail, NarrowBits(), out + i, count - i);
}

template <typename Narrow>
void WidenFrom(const uint16_t* in, size_t count, float* out) {
  const size_t lanes = hn::Lanes(Wide());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(WidenVector<Narrow>(hn::LoadU(NarrowBits(), in + i)), Wide(), out + i);
  }
  const auto tail = WidenVector<Narrow>(hn::LoadN(NarrowBits(), in + i, count - i));
  hn::StoreN(tail, Wide(), out + i, count - i);
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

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

}  // namespace onnxmill::internal::kernels
#endif
