#include "toolkit/shape/dim.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "gtest/gtest.h"

namespace onnxmill::internal {
namespace {

const Dim kB = Dim::Size(1, "B");
const Dim kS = Dim::Size(2, "S");

TEST(Dim, EqualityIsYesNoOrUnknown) {
  EXPECT_EQ((kB + 1) * (kS + 2), kS * kB + kS + kB * 2 + 2);
  EXPECT_TRUE(NeverEqual(kB + 1, kB));
  EXPECT_TRUE(NeverEqual(kB * kS, -1));
  EXPECT_NE(kB, kS);
  EXPECT_FALSE(NeverEqual(kB, kS));
}

TEST(Dim, Divides) {
  EXPECT_EQ(FloorDiv(kB * kS * 768, kB * 64), kS * 12);
  EXPECT_EQ(FloorDiv(kB * (kS + 3), kS + 3), kB);
  EXPECT_EQ(FloorDiv(kS * 2 + 1, 2), kS);
  EXPECT_EQ(FloorDiv(-7, 2), -4);
  EXPECT_FALSE(ExactQuotient(kS + 1, 2));
}

TEST(Dim, Broadcasts) {
  EXPECT_EQ(Broadcast(kS, 1), kS);
  EXPECT_EQ(Broadcast(kS, 4), 4);
  EXPECT_EQ(Broadcast(kS, Min(kS, 512)), kS);
  EXPECT_NE(Broadcast(kS, Min(kS, 1) + Min(kB, 1)), kS);
  EXPECT_EQ(Broadcast(Broadcast(kS, kB), kS), Broadcast(kB, kS));
}

TEST(Dim, OverflowIsUnknown) { EXPECT_FALSE((Dim(INT64_MAX) + 1).constant()); }

// An expression, with its value at each point of a grid of B and S.
struct Sampled {
  Dim dim;
  std::vector<double> values;
};

Sampled RandomExpression(std::mt19937& random, int depth) {
  constexpr int kSide = 6;
  Sampled result;
  if (depth == 0) {
    const int choice = static_cast<int>(random() % 9) - 2;
    result.dim = choice == 5 ? kB : choice == 6 || choice == 4 ? kS : Dim(choice);
    for (int b = 0; b < kSide; ++b) {
      for (int s = 0; s < kSide; ++s)
        result.values.push_back(result.dim == kB ? b : result.dim == kS ? s : choice);
    }
    return result;
  }
  const Sampled a = RandomExpression(random, depth - 1);
  const Sampled b = RandomExpression(random, static_cast<int>(random() % depth));
  const int op = static_cast<int>(random() % 6);
  const Dim divisor = Max(b.dim, 1);
  result.dim = std::vector{a.dim + b.dim,     a.dim - b.dim,     a.dim * b.dim,
                           Min(a.dim, b.dim), Max(a.dim, b.dim), FloorDiv(a.dim, divisor)}[op];
  for (size_t i = 0; i < a.values.size(); ++i) {
    const double x = a.values[i];
    const double y = b.values[i];
    result.values.push_back(std::vector{x + y, x - y, x * y, std::min(x, y), std::max(x, y),
                                        std::floor(x / std::max(y, 1.0))}[op]);
  }
  return result;
}

TEST(Dim, EveryClaimHoldsAtEveryPoint) {
  std::mt19937 random(1);
  int claims = 0;
  for (int round = 0; round < 3000; ++round) {
    const Sampled a = RandomExpression(random, 1 + round % 3);
    const Sampled b = RandomExpression(random, round % 2);
    const bool equal = a.dim == b.dim;
    const bool never_equal = NeverEqual(a.dim, b.dim);
    const bool at_most = AlwaysAtMost(a.dim, b.dim);
    const bool zero_follows = ZeroImpliesZero(a.dim, b.dim);
    claims += equal + never_equal + at_most + zero_follows;
    for (size_t i = 0; i < a.values.size(); ++i) {
      const double x = a.values[i];
      const double y = b.values[i];
      ASSERT_TRUE(x >= a.dim.lowest() && x <= a.dim.highest() && (!equal || x == y) &&
                  (!never_equal || x != y) && (!at_most || x <= y) &&
                  (!zero_follows || x != 0 || y == 0))
          << a.dim.ToString() << " = " << x << ", " << b.dim.ToString() << " = " << y;
    }
  }
  EXPECT_GT(claims, 1000);
}

}  // namespace
}  // namespace onnxmill::internal
