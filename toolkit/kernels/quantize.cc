#include "toolkit/kernels/quantize.h"

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/quantize.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

// Calls step(first, count) on whole vectors, then on the rest. Once inlined, the partial loads and
// stores of the whole vectors become plain ones.
template <typename Step>
HWY_INLINE void ForEachVector(size_t count, size_t lanes, const Step& step) {
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) step(i, lanes);
  if (i < count) step(i, count - i);
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadSome(Tag tag, const hn::TFromD<Tag>* from, size_t count) {
  return count == hn::Lanes(tag) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
}

template <typename Tag>
HWY_INLINE void StoreSome(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to, size_t count) {
  count == hn::Lanes(tag) ? hn::StoreU(vector, tag, to) : hn::StoreN(vector, tag, to, count);
}

void RaiseOnTarget(const float* values, size_t rows, size_t columns, float* magnitudes) {
  const Floats tag;
  for (size_t r = 0; r < rows; ++r, values += columns) {
    ForEachVector(columns, hn::Lanes(tag), [=](size_t c, size_t count) HWY_ATTR {
      const auto value = hn::Abs(LoadSome(tag, values + c, count));
      const auto magnitude = hn::IfThenElse(hn::IsNaN(value), hn::Inf(tag), value);
      StoreSome(hn::Max(magnitude, LoadSome(tag, magnitudes + c, count)), tag, magnitudes + c,
                count);
    });
  }
}

void QuantizeOnTarget(const float* values, size_t rows, size_t columns, const float* scales,
                      const uint8_t* zero_points, CodeRange range, uint8_t* codes,
                      size_t codes_stride) {
  const Floats tag;
  const auto lowest = hn::Set(tag, static_cast<float>(range.lowest));
  const auto highest = hn::Set(tag, static_cast<float>(range.highest));
  for (size_t r = 0; r < rows; ++r, values += columns, codes += codes_stride) {
    ForEachVector(columns, hn::Lanes(tag), [=](size_t c, size_t count) HWY_ATTR {
      const auto steps =
          hn::Div(LoadSome(tag, values + c, count), LoadSome(tag, scales + c, count));
      const auto zero_point =
          hn::ConvertTo(tag, hn::PromoteTo(Ints(), LoadSome(Bytes(), zero_points + c, count)));
      const auto code = hn::Add(hn::Round(hn::IfThenZeroElse(hn::IsNaN(steps), steps)), zero_point);
      const auto integer = hn::ConvertInRangeTo(Ints(), hn::Clamp(code, lowest, highest));
      const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), integer);
      StoreSome(hn::TruncateTo(Bytes(), bits), Bytes(), codes + c, count);
    });
  }
}

void PackOnTarget(const uint8_t* codes, size_t pairs, uint8_t* packed) {
  const hn::ScalableTag<uint16_t> wide;
  const hn::Repartition<uint8_t, decltype(wide)> halves;
  const hn::Rebind<uint8_t, decltype(wide)> narrow;
  ForEachVector(pairs, hn::Lanes(wide), [=](size_t i, size_t count) HWY_ATTR {
    const auto both = hn::And(hn::BitCast(wide, LoadSome(halves, codes + 2 * i, 2 * count)),
                              hn::Set(wide, 0x0f0f));
    StoreSome(hn::TruncateTo(narrow, hn::Or(both, hn::ShiftRight<4>(both))), narrow, packed + i,
              count);
  });
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(RaiseOnTarget);
HWY_EXPORT(QuantizeOnTarget);
HWY_EXPORT(PackOnTarget);

void RaiseColumnMagnitudes(const float* values, size_t rows, size_t columns, float* magnitudes) {
  HWY_DYNAMIC_DISPATCH(RaiseOnTarget)(values, rows, columns, magnitudes);
}

void QuantizeColumns(const float* values, size_t rows, size_t columns, const float* scales,
                     const uint8_t* zero_points, CodeRange range, uint8_t* codes,
                     size_t codes_stride) {
  HWY_DYNAMIC_DISPATCH(QuantizeOnTarget)(values, rows, columns, scales, zero_points, range, codes,
                                         codes_stride);
}

void PackNibbles(const uint8_t* codes, size_t pairs, uint8_t* packed) {
  HWY_DYNAMIC_DISPATCH(PackOnTarget)(codes, pairs, packed);
}

}  // namespace onnxmill::internal::kernels
#endif
