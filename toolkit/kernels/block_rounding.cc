// Each lane has a column of its own.

#include "toolkit/kernels/block_rounding.h"

#include <algorithm>
#include <array>
#include <vector>

#include "toolkit/kernels/scale_search.h"
#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/block_rounding.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;

// Each row waits for the one before it, so several grids are tried side by side.
constexpr size_t kAbreast = 4;
// By how many codes the grids stretch a block's range, at the least and at the most. Above 0 they
// clip the extremes.
constexpr float kLeastStretch = -1.2f;
constexpr float kMostStretch = 2.4f;

HWY_INLINE Vector All(float value) { return hn::Set(Floats(), value); }

// For values below 2^22, as fast without SSE4 as with it.
HWY_INLINE Vector Nearest(Vector value) {
  return hn::Sub(hn::Add(value, All(0x3p22f)), All(0x3p22f));
}

struct Grid {
  Vector scale;
  Vector zero_point;
};

// The factor, with each column divided by its diagonal and laid out as a row.
struct Feedback {
  explicit Feedback(MatrixView factor)
      : size(factor.rows), shares(size * size), diagonal(size), weights(size) {
    for (int64_t k = 0; k < size; ++k) diagonal[k] = factor.data[k * factor.stride + k];
    const float largest = std::ranges::max(diagonal);
    for (int64_t k = 0; k < size; ++k) {
      weights[k] = diagonal[k] / largest * (diagonal[k] / largest);
      for (int64_t j = k + 1; j < size; ++j)
        shares[k * size + j] = factor.data[j * factor.stride + k] / diagonal[k];
    }
  }

  int64_t size;
  std::vector<float> shares;  // At [k, j]: how much of row j's error row k makes up for.
  std::vector<float> diagonal;
  std::vector<float> weights;  // Of each row's squared remainder.
};

class Columns {
 public:
  Columns(const Feedback& feedback, const BlockCodes& out)
      : feedback_(feedback), out_(out), top_code_(static_cast<float>((1 << out.bits) - 1)) {}

  void Round(MatrixView block, MatrixView carried, int64_t first, size_t count) {
    Aim(block, carried, first, count);
    out_.symmetric ? SearchSymmetric() : SearchAsymmetric();
    pending_.fill(best_);
    TryPending();
    const hn::Rebind<uint8_t, Floats> bytes;
    const auto store_codes = [&](Vector codes, uint8_t* to) {
      const auto integers = hn::ConvertTo(hn::RebindToSigned<Floats>(), codes);
      hn::StoreN(hn::DemoteTo(bytes, integers), bytes, to, count);
    };
    for (int64_t k = 0; k < feedback_.size; ++k) {
      const Vector value = hn::Sub(Target(k), hn::Load(Floats(), Error(k, 0)));
      const Vector steps = Bounded(hn::Div(value, best_.scale), best_);
      store_codes(hn::Add(steps, best_.zero_point), out_.codes + k * block.columns + first);
      float* row = block.data + k * block.stride + first;
      const Vector rest = hn::NegMulAdd(steps, best_.scale, hn::LoadN(Floats(), row, count));
      hn::StoreN(rest, Floats(), row, count);
    }
    hn::StoreN(best_.scale, Floats(), out_.scales + first, count);
    store_codes(best_.zero_point, out_.zero_points + first);
  }

 private:
  Vector Target(int64_t row) const {
    return hn::Load(Floats(), targets_ + row * hn::Lanes(Floats()));
  }
  float* Error(int64_t row, size_t grid) {
    return errors_ + (row * kAbreast + grid) * hn::Lanes(Floats());
  }

  // The targets are the values that would leave no error at all: w + inverse(transpose(L)) * z.
  void Aim(MatrixView block, MatrixView carried, int64_t first, size_t count) {
    low_ = high_ = All(0);
    for (int64_t k = feedback_.size - 1; k >= 0; --k) {
      Vector shift = hn::Div(hn::LoadN(Floats(), carried.data + k * carried.stride + first, count),
                             All(feedback_.diagonal[k]));
      for (int64_t j = k + 1; j < feedback_.size; ++j) {
        shift = hn::NegMulAdd(All(feedback_.shares[k * feedback_.size + j]),
                              hn::Load(Floats(), Error(j, 0)), shift);
      }
      hn::Store(shift, Floats(), Error(k, 0));
      const Vector target =
          hn::Add(hn::LoadN(Floats(), block.data + k * block.stride + first, count), shift);
      hn::Store(target, Floats(), targets_ + k * hn::Lanes(Floats()));
      low_ = hn::Min(low_, target);
      high_ = hn::Max(high_, target);
    }
    magnitude_ = hn::Max(hn::Max(high_, hn::Neg(low_)), All(kLeastScale));
    best_ = {All(1), All(0)};
    least_loss_ = hn::Inf(Floats());
  }

  // With 8 bits there is little to gain. The counts are multiples of kAbreast.
  int StretchCount(int for_4_bits) const { return out_.bits < 8 ? for_4_bits : kAbreast; }
  static float Stretch(int index, int count) {
    return kLeastStretch + (kMostStretch - kLeastStretch) * static_cast<float>(index) /
                               static_cast<float>(count - 1);
  }

  // The extreme value goes to the side with one code more, and then to the other.
  void SearchSymmetric() {
    const float middle = (top_code_ + 1) / 2;
    const Vector extreme =
        hn::IfThenElse(hn::Gt(high_, hn::Neg(low_)), magnitude_, hn::Neg(magnitude_));
    const int count = StretchCount(24);
    for (int i = 0; i < count; ++i) {
      Try(hn::Div(extreme, All(-middle - Stretch(i, count))), All(middle));
      Try(hn::Div(extreme, All(middle - 1 + Stretch(i, count))), All(middle));
    }
  }

  // The zero point that centres the range, and those beside it.
  void SearchAsymmetric() {
    const Vector width = hn::Max(hn::Sub(high_, low_), magnitude_);
    const Vector centre = hn::Mul(hn::Add(high_, low_), All(0.5f));
    const int count = StretchCount(20);
    for (int i = 0; i < count; ++i) {
      const Vector scale = hn::Div(width, All(top_code_ + 1.5f * Stretch(i, count)));
      const Vector middle = Nearest(hn::Sub(All(top_code_ / 2), hn::Div(centre, scale)));
      for (const float offset : {-1.0f, 0.0f, 1.0f})
        Try(scale, hn::Clamp(hn::Add(middle, All(offset)), All(0), All(top_code_)));
    }
  }

  void Try(Vector scale, Vector zero_point) {
    scale = hn::CopySign(hn::Max(hn::Abs(scale), All(kLeastScale)), scale);
    if (out_.bfloat16_scales) {
      const hn::RebindToUnsigned<Floats> bits;
      scale = hn::And(scale, hn::BitCast(Floats(), hn::Set(bits, 0xffff0000U)));
    }
    pending_[pending_count_++] = {scale, zero_point};
    if (pending_count_ == kAbreast) TryPending();
  }

  Vector Bounded(Vector steps, const Grid& grid) const {
    return Nearest(
        hn::Clamp(steps, hn::Neg(grid.zero_point), hn::Sub(All(top_code_), grid.zero_point)));
  }

  void TryPending() {
    pending_count_ = 0;
    const Vector unit = hn::Div(All(1), magnitude_);  // Keeps the squares from overflowing.
    std::array<Vector, kAbreast> gains, losses, wanted;
    for (size_t g = 0; g < kAbreast; ++g) {
      gains[g] = hn::Div(All(1), pending_[g].scale);
      losses[g] = All(0);
    }
    for (int64_t k = feedback_.size - 1; k >= 0; --k) {
      wanted.fill(Target(k));
      for (int64_t j = feedback_.size - 1; j > k; --j) {
        const Vector share = All(feedback_.shares[k * feedback_.size + j]);
        HWY_UNROLL(4)
        for (size_t g = 0; g < kAbreast; ++g)
          wanted[g] = hn::MulAdd(share, hn::Load(Floats(), Error(j, g)), wanted[g]);
      }
      HWY_UNROLL(4)
      for (size_t g = 0; g < kAbreast; ++g) {
        const Vector value =
            hn::Mul(Bounded(hn::Mul(wanted[g], gains[g]), pending_[g]), pending_[g].scale);
        hn::Store(hn::Sub(Target(k), value), Floats(), Error(k, g));
        const Vector rest = hn::Mul(hn::Sub(wanted[g], value), unit);
        losses[g] = hn::MulAdd(hn::Mul(rest, All(feedback_.weights[k])), rest, losses[g]);
      }
    }
    for (size_t g = 0; g < kAbreast; ++g) {
      const auto better = hn::Lt(losses[g], least_loss_);
      least_loss_ = hn::IfThenElse(better, losses[g], least_loss_);
      best_.scale = hn::IfThenElse(better, pending_[g].scale, best_.scale);
      best_.zero_point = hn::IfThenElse(better, pending_[g].zero_point, best_.zero_point);
    }
  }

  HWY_ALIGN float targets_[kMaxBlockSize * hn::MaxLanes(Floats())];
  HWY_ALIGN float errors_[kMaxBlockSize * kAbreast * hn::MaxLanes(Floats())];
  std::array<Grid, kAbreast> pending_;
  Grid best_;
  Vector least_loss_, low_, high_, magnitude_;
  const Feedback& feedback_;
  const BlockCodes& out_;
  size_t pending_count_ = 0;
  float top_code_;
};

void RoundOnTarget(MatrixView block, MatrixView factor, MatrixView carried, const BlockCodes& out) {
  const Feedback feedback(factor);
  Columns columns(feedback, out);
  const auto lanes = static_cast<int64_t>(hn::Lanes(Floats()));
  for (int64_t first = 0; first < block.columns; first += lanes)
    columns.Round(block, carried, first, std::min(lanes, block.columns - first));
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(RoundOnTarget);

void RoundBlock(MatrixView block, MatrixView factor, MatrixView carried, const BlockCodes& out) {
  HWY_DYNAMIC_DISPATCH(RoundOnTarget)(block, factor, carried, out);
}

}  // namespace onnxmill::internal::kernels
#endif
