// A model must come out the same on every processor. These hashes of the kernels' results were
// taken on x86-64, and tools/test_on_arm holds NEON to them.

#include <bit>
#include <cstdint>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/toolkit/kernels/every_target.h"
#include "toolkit/kernels/cast.h"
#include "toolkit/kernels/distance.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/kernels/quantize.h"
#include "toolkit/kernels/scale_search.h"

namespace onnxmill::internal::kernels {
namespace {

constexpr size_t kRows = 32, kColumns = 203, kCount = kRows * kColumns;

// From the generator's bits alone, since distributions differ between libraries. Any bits at all,
// or else numbers between -1 and 1.
std::vector<float> Floats(bool any_bits) {
  std::mt19937 random(1);
  std::vector<float> values(kCount);
  for (float& value : values) {
    const auto bits = static_cast<uint32_t>(random());
    value = any_bits ? std::bit_cast<float>(bits)
                     : static_cast<float>(static_cast<int32_t>(bits)) * 0x1p-31f;
  }
  return values;
}

template <typename Element>
uint64_t HashOf(const std::vector<Element>& values, uint64_t seed) {
  return Hash(values.data(), values.size() * sizeof(Element), seed);
}

TEST(SameBytes, OfCasts) {
  const std::vector<float> values = Floats(/*any_bits=*/true);
  OnEveryTarget([&] {
    std::vector<uint16_t> narrow(kCount);
    std::vector<float> wide(kCount);
    FloatToHalf(values.data(), kCount, narrow.data());
    HalfToFloat(narrow.data(), kCount, wide.data());
    EXPECT_EQ(HashOf(narrow, HashOf(wide, 0)), 7236775826523309867U);
    FloatToBfloat(values.data(), kCount, narrow.data());
    BfloatToFloat(narrow.data(), kCount, wide.data());
    EXPECT_EQ(HashOf(narrow, HashOf(wide, 0)), 8599105249949307122U);
  });
}

TEST(SameBytes, OfScalesAndCodes) {
  OnEveryTarget([&] {
    const std::vector<float> importance(kRows, 0.5f);
    std::vector<float> scales(kColumns);
    std::vector<uint8_t> zero_points(kColumns), codes(kCount);
    uint64_t hash = 0;
    for (const std::vector<float>& values : {Floats(false), Floats(true)}) {
      for (const int bits : {4, 8}) {
        for (const bool symmetric : {false, true}) {
          SearchScales(values.data(), kRows, kColumns, importance.data(), bits, symmetric,
                       scales.data(), zero_points.data());
          QuantizeColumns(values.data(), kRows, kColumns, scales.data(), zero_points.data(),
                          {0, (1 << bits) - 1}, codes.data(), kColumns);
          hash = HashOf(codes, HashOf(zero_points, HashOf(scales, hash)));
        }
      }
    }
    EXPECT_EQ(hash, 18441143907105583446U);
  });
}

TEST(Distance, CoversARaggedTail) {
  std::vector<float> a(37, 2), b = a;
  b[0] = 5;
  b[36] = -2;
  OnEveryTarget([&] {
    const Distance distance = MeasureDistance(a.data(), b.data(), a.size());
    EXPECT_EQ(distance.squared_error, 25);
    EXPECT_EQ(distance.squared_size, 4 * 37);
    EXPECT_EQ(distance.largest_error, 4);
  });
}

}  // namespace
}  // namespace onnxmill::internal::kernels
