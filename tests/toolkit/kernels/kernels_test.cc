#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "gtest/gtest.h"
#include "tests/toolkit/kernels/every_target.h"
#include "tests/toolkit/kernels/reference_casts.h"
#include "toolkit/kernels/cast.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/kernels/range.h"
#include "toolkit/kernels/transpose.h"
#include "xxhash.h"

namespace onnxmill::internal::kernels {
namespace {

uint32_t Bits(float value) { return std::bit_cast<uint32_t>(value); }

TEST(Cast, TheReferenceGivesKnownValues) {
  EXPECT_EQ(ReferenceHalf(1), 0x3c00);
  EXPECT_EQ(ReferenceHalf(-65519.99f), 0xfbff);
  EXPECT_EQ(ReferenceHalf(65520), 0x7c00);
  EXPECT_EQ(ReferenceHalf(0x1p-25f), 0);
  EXPECT_EQ(ReferenceHalf(0x3p-25f), 2);
  EXPECT_EQ(ReferenceHalf(1 + 0x1p-11f), 0x3c00);
  EXPECT_EQ(ReferenceBfloat(1 + 0x3p-8f), 0x3f82);
  EXPECT_EQ(ReferenceFromHalf(0x8001), -0x1p-24f);
}

TEST(Cast, NarrowsAtAndAroundEveryTie) {
  // Every pattern of the upper 20 bits, with the lower 12 at and beside zero.
  for (const uint32_t low_bits : {0, 1, 0xfff}) {
    const NarrowingCases cases(low_bits, 1 << 12, 1 << 20);
    OnEveryTarget([&] { EXPECT_EQ(cases.FirstMistake(), std::nullopt); });
  }
}

TEST(Cast, WidensEveryValue) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  OnEveryTarget([&] {
    std::vector<float> wide(all.size());
    HalfToFloat(all.data(), all.size(), wide.data());
    for (const uint16_t bits : all) ASSERT_EQ(Bits(wide[bits]), Bits(ReferenceFromHalf(bits)));
    BfloatToFloat(all.data(), all.size(), wide.data());
    for (const uint16_t bits : all) ASSERT_EQ(Bits(wide[bits]), uint32_t{bits} << 16);
  });
}

TEST(Cast, StopsAtTheEndOfARaggedTail) {
  OnEveryTarget([] {
    std::mt19937 random(1);
    for (size_t count = 0; count < 50; ++count) {
      const std::vector<float> in = RandomFloats(random, count, 4);
      std::vector<uint16_t> halves(count + 1, 7);
      std::vector<uint16_t> bfloats = halves;
      std::vector<float> from_halves(count + 1, 7);
      std::vector<float> from_bfloats = from_halves;
      FloatToHalf(in.data(), count, halves.data());
      FloatToBfloat(in.data(), count, bfloats.data());
      HalfToFloat(halves.data(), count, from_halves.data());
      BfloatToFloat(bfloats.data(), count, from_bfloats.data());
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(Bits(from_halves[i]), Bits(ReferenceFromHalf(ReferenceHalf(in[i]))));
        ASSERT_EQ(Bits(from_bfloats[i]), uint32_t{ReferenceBfloat(in[i])} << 16);
      }
      ASSERT_TRUE(halves.back() == 7 && bfloats.back() == 7);
      ASSERT_TRUE(from_halves.back() == 7 && from_bfloats.back() == 7);
    }
  });
}

Range ReferenceRange(const std::vector<float>& values) {
  Range range;
  for (const float value : values) {
    range.Merge(std::isfinite(value) ? Range{value + 0.0f, value + 0.0f}
                                     : Range{.has_non_finite = true});
  }
  return range;
}

TEST(Range, CoversTheFiniteValuesAndNotesTheOthers) {
  OnEveryTarget([] {
    std::mt19937 random(2);
    std::vector<std::vector<float>> cases = {{NAN}, {-0.0f, 0.0f}, {0.0f, -0.0f}, {5, 6, 7}};
    for (size_t count = 0; count < 70; ++count) {
      for (const int special : {0, 1, 20}) cases.push_back(RandomFloats(random, count, special));
    }
    for (const std::vector<float>& values : cases) {
      const Range actual = FindRange(values.data(), values.size());
      const Range expected = ReferenceRange(values);
      ASSERT_EQ(Bits(actual.min), Bits(expected.min));
      ASSERT_EQ(Bits(actual.max), Bits(expected.max));
      ASSERT_EQ(actual.has_non_finite, expected.has_non_finite);
    }
  });
}

TEST(Transpose, MovesElementsOfAnySizeAndLeavesThePadding) {
  OnEveryTarget([] {
    std::mt19937 random(3);
    for (int round = 0; round < 100; ++round) {
      const size_t width = size_t{1} << round % 5;
      const size_t rows = random() % 90;
      const size_t columns = random() % 40;
      const size_t in_stride = columns + random() % 3;
      const size_t out_stride = rows + random() % 3;
      std::string in(rows * in_stride * width, '\0');
      for (char& byte : in) byte = static_cast<char>(random());
      std::string actual(columns * out_stride * width, '#');
      std::string expected = actual;
      for (size_t r = 0; r < rows; ++r) {
        for (size_t c = 0; c < columns; ++c) {
          std::memcpy(&expected[(c * out_stride + r) * width], &in[(r * in_stride + c) * width],
                      width);
        }
      }
      Transpose(in.data(), in_stride, rows, columns, width, actual.data(), out_stride);
      ASSERT_TRUE(actual == expected) << rows << " by " << columns << " of " << width;
    }
  });
}

TEST(Hash, IsTheLibrarysXxh3AtEveryLengthAndAlignment) {
  std::mt19937 random(4);
  std::string bytes(5000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  OnEveryTarget([&] {
    EXPECT_EQ(Hash("", 0), 0x2d06800538d394c2u);
    for (size_t count = 0; count < 4900; count += count < 300 ? 1 : 31) {
      const char* start = bytes.data() + count % 64;
      ASSERT_EQ(Hash(start, count), XXH3_64bits(start, count));
      ASSERT_EQ(Hash(start, count, count + 1), XXH3_64bits_withSeed(start, count, count + 1));
    }
  });
}

}  // namespace
}  // namespace onnxmill::internal::kernels
