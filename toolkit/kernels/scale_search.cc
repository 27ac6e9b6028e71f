// Each lane has a block of its own, so no sum crosses lanes and the vector's width changes nothing.

#include "toolkit/kernels/scale_search.h"

#include <algorithm>

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/scale_search.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;

// By how many codes a candidate stretches the block's range. Above 0 it clips the extremes.
constexpr float kSymmetricStretches[] = {0, -0.9f, -0.45f, 0.45f, 0.9f};
// The same, with the extreme value on the side that has one code less.
constexpr float kMirroredStretches[] = {-0.1f, 0.4f};
constexpr float kAsymmetricStretches[] = {0, -1.5f, -1, -0.5f, 0.5f, 1, 1.6f, 2.4f};

// Plain least squares clips the large weights, which trained models lean on more than their
// squares suggest.
constexpr float kEmphasisOfZero = 0.5f;

// The codes are rounded anew under the grown scale, which takes a part of its growth back.
constexpr float kGrowthPerLoss = 1.3f;

HWY_INLINE Vector All(float value) { return hn::Set(Floats(), value); }

// Rounds values below 2^22 to nearest-even, as fast without SSE4 as with it.
HWY_INLINE Vector Nearest(Vector value) {
  return hn::Sub(hn::Add(value, All(0x3p22f)), All(0x3p22f));
}

class Blocks {
 public:
  // Copies the blocks, divided by their magnitudes so that no sum overflows or vanishes.
  Blocks(const float* values, size_t stride, size_t rows, size_t count, const float* importance,
         int bits)
      : rows_(rows), top_code_(static_cast<float>((1 << bits) - 1)) {
    for (size_t r = 0; r < rows; ++r) {
      const Vector loaded = hn::LoadN(Floats(), values + r * stride, count);
      const Vector value = hn::IfThenElseZero(hn::IsFinite(loaded), loaded);
      low_ = hn::Min(low_, value);
      high_ = hn::Max(high_, value);
      hn::Store(value, Floats(), Row(r));
    }
    magnitude_ = hn::Max(hn::Max(high_, hn::Neg(low_)), All(kLeastScale));
    const Vector inverse = hn::Div(All(1), magnitude_);
    for (size_t r = 0; r < rows; ++r) {
      const Vector value = hn::Mul(hn::Load(Floats(), Row(r)), inverse);
      const Vector emphasis = hn::Add(All(kEmphasisOfZero), hn::Mul(value, value));
      const Vector weight = hn::Mul(emphasis, All(importance[r]));
      hn::Store(value, Floats(), Row(r));
      hn::Store(weight, Floats(), Weights(r));
      energy_ = hn::Add(energy_, hn::Mul(hn::Mul(value, weight), value));
    }
    low_ = hn::Mul(low_, inverse);
    high_ = hn::Mul(high_, inverse);
  }

  void SearchSymmetric() {
    const float middle = (top_code_ + 1) / 2;
    const Vector extreme = hn::IfThenElse(hn::Gt(high_, hn::Neg(low_)), All(1), All(-1));
    for (const float stretch : kSymmetricStretches) {
      Try(hn::Mul(extreme, All(-middle - stretch)), All(middle));
    }
    for (const float stretch : kMirroredStretches) {
      Try(hn::Mul(extreme, All(middle - 1 + stretch)), All(middle));
    }
  }

  void SearchAsymmetric() {
    const Vector width = hn::Max(hn::Sub(high_, low_), All(0.5f));
    const Vector centre = hn::Mul(hn::Add(high_, low_), All(0.5f));
    for (const float stretch : kAsymmetricStretches) {
      const Vector gain = hn::Div(All(top_code_ + stretch), width);
      // The two zero points on either side of the one that centres the range.
      const Vector below = Nearest(hn::Sub(All((top_code_ - 1) / 2), hn::Mul(centre, gain)));
      for (const Vector zero_point : {below, hn::Add(below, All(1))}) {
        Try(gain, hn::Clamp(zero_point, All(0), All(top_code_)));
      }
    }
  }

  // A least-squares fit is shorter than what it fits, by the share of the energy that it loses:
  // 0.6% at 4 bits. Unlike the noise, that has the same sign in every weight, and adds up over the
  // layers.
  void UndoShrinking() {
    const Vector loss = hn::IfThenElseZero(hn::Gt(energy_, All(0)), hn::Div(error_, energy_));
    scale_ = hn::Mul(scale_, hn::Add(All(1), hn::Mul(All(kGrowthPerLoss), loss)));
  }

  void Store(size_t count, float* scales, uint8_t* zero_points) const {
    const Vector scale = hn::Mul(scale_, magnitude_);
    const Vector bounded = hn::Clamp(hn::Abs(scale), All(kLeastScale), All(0x1p127f));
    hn::StoreN(hn::CopySign(bounded, scale), Floats(), scales, count);
    const hn::Rebind<uint8_t, Floats> bytes;
    const auto integers = hn::ConvertTo(hn::RebindToSigned<Floats>(), zero_point_);
    hn::StoreN(hn::DemoteTo(bytes, integers), bytes, zero_points, count);
  }

 private:
  float* Row(size_t row) { return values_ + row * hn::Lanes(Floats()); }
  float* Weights(size_t row) { return weights_ + row * hn::Lanes(Floats()); }

  // Takes the codes that value * gain rounds to, and fits the scale to them by least squares. The
  // sums are of the rounding's remainders, which keeps small errors from cancelling out.
  void Try(Vector gain, Vector zero_point) {
    const Vector lowest = hn::Neg(zero_point);
    const Vector highest = hn::Sub(All(top_code_), zero_point);
    Vector code_code = All(0);
    Vector code_rest = All(0);
    Vector rest_rest = All(0);
    for (size_t r = 0; r < rows_; ++r) {
      const Vector exact = hn::Mul(hn::Load(Floats(), Row(r)), gain);
      const Vector code = Nearest(hn::Clamp(exact, lowest, highest));
      const Vector rest = hn::Sub(exact, code);
      const Vector weight = hn::Load(Floats(), Weights(r));
      const Vector weighted_code = hn::Mul(code, weight);
      code_code = hn::Add(code_code, hn::Mul(weighted_code, code));
      code_rest = hn::Add(code_rest, hn::Mul(weighted_code, rest));
      rest_rest = hn::Add(rest_rest, hn::Mul(hn::Mul(rest, weight), rest));
    }
    const Vector correction =
        hn::IfThenElseZero(hn::Gt(code_code, All(0)), hn::Div(code_rest, code_code));
    const Vector error =
        hn::Div(hn::Sub(rest_rest, hn::Mul(correction, code_rest)), hn::Mul(gain, gain));
    const auto better = hn::Lt(error, error_);
    error_ = hn::IfThenElse(better, error, error_);
    scale_ = hn::IfThenElse(better, hn::Div(hn::Add(All(1), correction), gain), scale_);
    zero_point_ = hn::IfThenElse(better, zero_point, zero_point_);
  }

  HWY_ALIGN float values_[kMaxBlockSize * hn::MaxLanes(Floats())];
  HWY_ALIGN float weights_[kMaxBlockSize * hn::MaxLanes(Floats())];
  Vector low_ = All(0);
  Vector high_ = All(0);
  Vector magnitude_;
  Vector energy_ = All(0);  // The error that codes of 0 would leave.
  // The best so far.
  Vector error_ = hn::Inf(Floats());
  Vector scale_ = All(1);
  Vector zero_point_ = All(0);
  size_t rows_;
  float top_code_;
};

void SearchOnTarget(const float* values, size_t rows, size_t columns, const float* importance,
                    int bits, bool symmetric, float* scales, uint8_t* zero_points) {
  const size_t lanes = hn::Lanes(Floats());
  for (size_t c = 0; c < columns; c += lanes) {
    const size_t count = std::min(lanes, columns - c);
    Blocks blocks(values + c, columns, rows, count, importance, bits);
    symmetric ? blocks.SearchSymmetric() : blocks.SearchAsymmetric();
    blocks.UndoShrinking();
    blocks.Store(count, scales + c, zero_points + c);
  }
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(SearchOnTarget);

void SearchScales(const float* values, size_t rows, size_t columns, const float* importance,
                  int bits, bool symmetric, float* scales, uint8_t* zero_points) {
  HWY_DYNAMIC_DISPATCH(SearchOnTarget)(values, rows, columns, importance, bits, symmetric, scales,
                                       zero_points);
}

}  // namespace onnxmill::internal::kernels
#endif
