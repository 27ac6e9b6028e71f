#include "tests/toolkit/kernels/reference_casts.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "toolkit/kernels/cast.h"

namespace onnxmill::internal::kernels {
namespace {

uint64_t ShiftToNearestEven(uint64_t value, int bits) {
  const uint64_t kept = value >> bits;
  const uint64_t dropped = value - (kept << bits);
  const uint64_t half = uint64_t{1} << (bits - 1);
  return kept + (dropped > half || (dropped == half && kept % 2 == 1) ? 1 : 0);
}

}  // namespace

uint16_t ReferenceHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t fraction = bits & 0x7fffff;
  const int exponent = static_cast<int>(bits >> 23 & 0xff) - 127;
  if (std::isnan(value)) return sign | 0x7e00 | fraction >> 13;
  if (exponent > 15) return sign | 0x7c00;
  if (exponent < -25) return sign;
  if (exponent < -14) return sign | ShiftToNearestEven(0x800000 | fraction, -1 - exponent);
  // A carry out of the fraction raises the exponent, in the end to infinity's.
  return sign | ShiftToNearestEven((exponent + 15) << 23 | fraction, 13);
}

uint16_t ReferenceBfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : ShiftToNearestEven(bits, 16);
}

float ReferenceFromHalf(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const uint32_t fraction = bits & 0x3ff;
  float magnitude = std::ldexp(static_cast<float>(0x400 + fraction), exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(static_cast<float>(fraction), -24);
  if (exponent == 31) {
    magnitude = fraction == 0 ? INFINITY : std::bit_cast<float>(0x7fc00000 | fraction << 13);
  }
  return bits & 0x8000 ? -magnitude : magnitude;
}

NarrowingCases::NarrowingCases(uint32_t first, uint32_t step, uint32_t count)
    : floats_(count), halves_(count), bfloats_(count) {
  for (uint32_t i = 0; i < count; ++i) {
    floats_[i] = std::bit_cast<float>(first + i * step);
    halves_[i] = ReferenceHalf(floats_[i]);
    bfloats_[i] = ReferenceBfloat(floats_[i]);
  }
}

std::optional<uint32_t> NarrowingCases::FirstMistake() const {
  std::vector<uint16_t> actual(floats_.size());
  for (const auto& [narrow, expected] :
       {std::pair(&FloatToHalf, &halves_), std::pair(&FloatToBfloat, &bfloats_)}) {
    narrow(floats_.data(), floats_.size(), actual.data());
    if (actual == *expected) continue;
    const auto index = std::ranges::mismatch(actual, *expected).in1 - actual.begin();
    return std::bit_cast<uint32_t>(floats_[index]);
  }
  return std::nullopt;
}

}  // namespace onnxmill::internal::kernels
