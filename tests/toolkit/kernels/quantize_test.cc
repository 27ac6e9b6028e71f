#include "toolkit/kernels/quantize.h"

#include <algorithm>
#include <cmath>

#include "gtest/gtest.h"
#include "tests/toolkit/kernels/every_target.h"
#include "toolkit/kernels/scale_search.h"

namespace onnxmill::internal::kernels {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<uint8_t>;

int ReferenceCode(float value, float scale, int zero_point, CodeRange range) {
  const float steps = value / scale;
  const float code = (std::isnan(steps) ? 0 : std::nearbyint(steps)) + zero_point;
  return static_cast<int>(std::clamp<float>(code, range.lowest, range.highest));
}

TEST(Quantize, FindsTheMagnitudeOfEachColumn) {
  OnEveryTarget([] {
    std::mt19937 random(1);
    for (size_t columns = 0; columns < 50; ++columns) {
      const Floats values = RandomFloats(random, 3 * columns, 6);
      Floats actual(columns + 1, columns % 2 ? 0.5f : 0);
      Floats expected = actual;
      for (size_t i = 0; i < values.size(); ++i) {
        const float magnitude = std::isnan(values[i]) ? INFINITY : std::abs(values[i]);
        expected[i % columns] = std::max(expected[i % columns], magnitude);
      }
      RaiseColumnMagnitudes(values.data(), 3, columns, actual.data());
      ASSERT_EQ(actual, expected);
    }
  });
}

TEST(Quantize, RoundsToEvenAndClamps) {
  OnEveryTarget([] {
    std::mt19937 random(2);
    for (size_t columns = 1; columns < 50; ++columns) {
      for (const CodeRange range : {CodeRange{-64, 64}, {-128, 127}, {0, 15}, {0, 255}}) {
        Floats values = RandomFloats(random, 4 * columns, 6);
        Floats scales(columns);
        Bytes zero_points(columns);
        for (size_t c = 0; c < columns; ++c) {
          scales[c] = c % 7 == 6 ? kLeastScale : (c % 2 ? 0x1p-6f : -0.013f);
          values[c] = (static_cast<float>(c) - 20.5f) * scales[c];
          if (range.lowest == 0) zero_points[c] = random() % (range.highest + 1);
        }
        const size_t stride = columns + 2;
        Bytes actual(4 * stride, 99);
        Bytes expected = actual;
        for (size_t i = 0; i < values.size(); ++i) {
          const size_t c = i % columns;
          expected[i / columns * stride + c] =
              ReferenceCode(values[i], scales[c], zero_points[c], range);
        }
        QuantizeColumns(values.data(), 4, columns, scales.data(), zero_points.data(), range,
                        actual.data(), stride);
        ASSERT_EQ(actual, expected);
      }
    }
  });
}

TEST(Quantize, PacksNibblesLowFirst) {
  OnEveryTarget([] {
    std::mt19937 random(3);
    for (size_t pairs = 0; pairs < 100; ++pairs) {
      Bytes codes(2 * pairs);
      for (uint8_t& code : codes) code = random();
      Bytes actual(pairs + 1, 99);
      Bytes expected = actual;
      for (size_t i = 0; i < pairs; ++i)
        expected[i] = codes[2 * i] % 16 + codes[2 * i + 1] % 16 * 16;
      PackNibbles(codes.data(), pairs, actual.data());
      ASSERT_EQ(actual, expected);
    }
  });
}

struct Grid {
  float scale;
  uint8_t zero_point;

  bool operator==(const Grid&) const = default;
};

struct Block {
  Floats values;
  Floats importance;
  int bits;
  bool symmetric;

  Grid Searched() const {
    Grid grid{};
    SearchScales(values.data(), values.size(), 1, importance.data(), bits, symmetric, &grid.scale,
                 &grid.zero_point);
    return grid;
  }

  Grid FromMinAndMax() const {
    const float low = std::min(std::ranges::min(values), 0.0f);
    const float high = std::max(std::ranges::max(values), 0.0f);
    const auto half = static_cast<uint8_t>(1 << (bits - 1));
    if (symmetric) return {(high > -low ? high : low) / -half, half};
    const float scale = (high - low) / (2 * half - 1);
    return {scale, static_cast<uint8_t>(std::nearbyint(-low / scale))};
  }

  double Error(Grid grid) const {
    const double magnitude =
        std::max({std::ranges::max(values), -std::ranges::min(values), kLeastScale});
    double sum = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const int code = ReferenceCode(values[i], grid.scale, grid.zero_point, {0, (1 << bits) - 1});
      const double weight = importance[i] * (0.5 + std::pow(values[i] / magnitude, 2));
      sum += weight * std::pow(values[i] - double{grid.scale} * (code - grid.zero_point), 2);
    }
    return sum;
  }

  // By brute force.
  double LeastError() const {
    const Grid plain = FromMinAndMax();
    double least = INFINITY;
    for (int step = -300; step <= 300; ++step) {
      if (std::abs(step) < 120) continue;
      least = std::min(least, Error({plain.scale * step / 200, plain.zero_point}));
    }
    return least;
  }
};

// Undoing the shrinking adds 1 to 2% to the error.
TEST(ScaleSearch, BeatsMinAndMaxAndNearsBruteForce) {
  std::mt19937 random(4);
  for (const int bits : {4, 8}) {
    for (const bool symmetric : {true, false}) {
      double searched = 0;
      double plain = 0;
      double least = 0;
      for (int round = 0; round < 60; ++round) {
        Block block{RandomFloats(random, 32, 0), Floats(32, 1), bits, symmetric};
        if (round % 2) {
          for (float& weight : block.importance) weight = std::ldexp(1.0f, -int(random() % 6));
        }
        const double error = block.Error(block.Searched());
        ASSERT_LE(error, block.Error(block.FromMinAndMax()) * 1.03);
        searched += error;
        plain += block.Error(block.FromMinAndMax());
        if (bits == 4 && symmetric) least += block.LeastError();
      }
      EXPECT_LT(searched, 0.88 * plain) << bits << " bits";
      if (least > 0) {
        EXPECT_LT(searched, 1.07 * least);
      }
    }
  }
}

TEST(ScaleSearch, DoesNotShrinkTheValues) {
  std::mt19937 random(6);
  std::normal_distribution<float> bell;
  for (const bool symmetric : {true, false}) {
    double products = 0, squares = 0;
    for (int round = 0; round < 4000; ++round) {
      Block block{Floats(32), Floats(32, 1), 4, symmetric};
      for (float& value : block.values) value = bell(random);
      const Grid grid = block.Searched();
      for (const float value : block.values) {
        const int code = ReferenceCode(value, grid.scale, grid.zero_point, {0, 15});
        products += double{value} * grid.scale * (code - grid.zero_point);
        squares += double{value} * value;
      }
    }
    EXPECT_NEAR(products / squares, 1, 0.002);
  }
}

TEST(ScaleSearch, GivesEachColumnOnEveryTargetWhatItGetsAlone) {
  std::mt19937 random(5);
  for (size_t columns = 1; columns < 40; ++columns) {
    const size_t rows = columns == 17 ? kMaxBlockSize : 1 + random() % 40;
    const Floats values = RandomFloats(random, rows * columns, 30);
    Block block{Floats(rows), Floats(rows), columns % 3 ? 4 : 8, columns % 2 == 0};
    for (float& weight : block.importance) weight = 1.0f / static_cast<float>(1 + random() % 100);
    std::vector<Grid> expected;
    for (size_t c = 0; c < columns; ++c) {
      for (size_t r = 0; r < rows; ++r) {
        block.values[r] = std::isfinite(values[r * columns + c]) ? values[r * columns + c] : 0;
      }
      expected.push_back(block.Searched());
    }
    OnEveryTarget([&] {
      Floats scales(columns + 1, 99);
      Bytes zero_points(columns + 1, 99);
      SearchScales(values.data(), rows, columns, block.importance.data(), block.bits,
                   block.symmetric, scales.data(), zero_points.data());
      for (size_t c = 0; c < columns; ++c) {
        ASSERT_TRUE((Grid{scales[c], zero_points[c]}) == expected[c]);
        ASSERT_TRUE(std::isnormal(scales[c]));
      }
      ASSERT_TRUE(scales.back() == 99 && zero_points.back() == 99);
    });
  }
}

TEST(ScaleSearch, KeepsConstantBlocksOfAnyMagnitude) {
  for (const bool symmetric : {true, false}) {
    for (const float value : {0.0f, 1e-42f, -1e-25f, 3.0f, -1e30f}) {
      const Block block{Floats(16, value), Floats(16, 1), 4, symmetric};
      const Grid grid = block.Searched();
      EXPECT_GE(std::abs(grid.scale), kLeastScale);
      EXPECT_LE(std::sqrt(block.Error(grid) / 16), std::abs(value) * 1e-6 + 1e-41) << value;
    }
  }
}

}  // namespace
}  // namespace onnxmill::internal::kernels
