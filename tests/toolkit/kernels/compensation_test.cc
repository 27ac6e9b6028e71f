#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/toolkit/kernels/every_target.h"
#include "toolkit/kernels/block_rounding.h"
#include "toolkit/kernels/linear_algebra.h"

namespace onnxmill::internal::kernels {
namespace {

struct Matrix {
  Matrix(int64_t height, int64_t width) : rows(height), columns(width), values(height * width) {}

  float& at(int64_t row, int64_t column) { return values[row * columns + column]; }
  MatrixView view() { return {values.data(), rows, columns, columns}; }

  int64_t rows, columns;
  std::vector<float> values;
};

Matrix Random(int64_t rows, int64_t columns) {
  std::mt19937 generator(rows + columns);
  std::normal_distribution<float> normal;
  Matrix matrix(rows, columns);
  for (float& value : matrix.values) value = normal(generator);
  return matrix;
}

TEST(LinearAlgebra, SolvingWithTheFactorOfAGramMatrixWhitensItsData) {
  for (const LinearAlgebra* algebra : {&kBaselineAlgebra, &BestAlgebra()}) {
    Matrix x = Random(90, 37), gram(37, 37), white(37, 90);
    algebra->add_transposed_product(x.view(), x.view(), gram.view());
    gram.at(0, 36) = NAN;  // The upper triangle is not read.
    ASSERT_TRUE(algebra->factor_cholesky(gram.view()));
    for (int i = 0; i < 90 * 37; ++i) white.at(i % 37, i / 37) = x.values[i];
    algebra->solve_lower(gram.view(), white.view());
    for (int i = 0; i < 37 * 37; ++i) {
      double dot = 0;
      for (int k = 0; k < 90; ++k) dot += white.at(i / 37, k) * white.at(i % 37, k);
      EXPECT_NEAR(dot, i / 37 == i % 37 ? 1 : 0, 1e-5);
    }
    EXPECT_FALSE(algebra->factor_cholesky(Matrix(3, 3).view()));
  }
}

void CheckDiagonalFactor() {
  for (const bool symmetric : {false, true}) {
    Matrix original = Random(19, 21), block = original, carried = Random(19, 21), factor(19, 19);
    for (int i = 0; i < 19; ++i) factor.at(i, i) = 2;
    std::vector<uint8_t> codes(block.values.size()), zero_points(21);
    std::vector<float> scales(21);
    RoundBlock(block.view(), factor.view(), carried.view(),
               {8, symmetric, true, codes.data(), scales.data(), zero_points.data()});
    for (size_t i = 0; i < codes.size(); ++i) {
      const float value = static_cast<float>(codes[i] - zero_points[i % 21]) * scales[i % 21];
      EXPECT_NEAR(value, original.values[i] + carried.values[i] / 2, 0.06);
      EXPECT_NEAR(block.values[i], original.values[i] - value, 1e-6);
      EXPECT_EQ(std::bit_cast<uint32_t>(scales[i % 21]) & 0xffff, 0);
    }
  }
}

TEST(RoundBlock, CodesStandForTheBlockPlusWhatWasCarried) { OnEveryTarget(CheckDiagonalFactor); }

}  // namespace
}  // namespace onnxmill::internal::kernels
