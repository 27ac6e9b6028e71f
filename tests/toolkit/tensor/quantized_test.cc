#include "toolkit/tensor/quantized.h"

#include <cmath>
#include <random>

#include "gtest/gtest.h"
#include "tests/toolkit/tensor/support.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/quantized_layouts.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Codes = BlockScheme::Codes;

TensorInFile RandomMatrix(int64_t rows, int64_t columns) {
  std::mt19937 random(rows * columns);
  std::vector<float> values(rows * columns);
  for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 0.9f;
  return InFile({rows, columns}, values);
}

double NaiveError(const QuantizedMatrix& quantized) {
  const std::vector<double> values = *ToDoubles(quantized.matrix);
  const std::vector<double> codes = *ToDoubles(quantized.codes);
  const std::vector<double> scales = *ToDoubles(quantized.scales);
  std::vector<double> zero_points(scales.size(), quantized.common_zero_point);
  if (quantized.zero_points) zero_points = *ToDoubles(quantized.zero_points);
  const size_t columns = quantized.matrix.dims()[1];
  double errors = 0;
  double total = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t block = i / columns / quantized.block_size * columns + i % columns;
    errors += std::pow(values[i] - (codes[i] - zero_points[block]) * scales[block], 2);
    total += values[i] * values[i];
  }
  return std::sqrt(errors / total);
}

TEST(Quantized, ColumnsGetTheirOwnScales) {
  const Tensor matrix = MakeTensor(DataType::kFloat, {2, 4}, {1, 0, 1e-42, 2, -4, 0, 0, NAN});
  const Tensor scales = ColumnScales(matrix, 64, MakeScaleCache());
  EXPECT_EQ(ToDoubles(scales), (std::vector<double>{0.0625, 0x1p-100, 0x1p-100, INFINITY}));
  EXPECT_EQ(ToInts(QuantizeColumns(matrix, scales, 64).codes), (Dims{16, 0, 0, 0, -64, 0, 0, 0}));
}

TEST(Quantized, StandsForTheMatrixAndKnowsHowWell) {
  Resources resources({.threads = 2});
  const auto cache = MakeScaleCache();
  const Tensor matrix = Converted(RandomMatrix(70, 37).tensor, DataType::kFloat16);
  const std::pair<QuantizedMatrix, double> cases[] = {
      {QuantizeColumns(matrix, ColumnScales(matrix, 127, cache), 127), 0.005},
      {QuantizeBlocks(matrix, {4, 32, Codes::kSigned}, {}, cache), 0.065},
      {QuantizeBlocks(matrix, {4, 16, Codes::kCentred}, {}, cache), 0.065},
      {QuantizeBlocks(matrix, {4, 256, Codes::kAsymmetric}, {}, cache), 0.065},
      {QuantizeBlocks(matrix, {8, 32, Codes::kAsymmetric}, {}, cache), 0.004}};
  for (const auto& [quantized, bound] : cases) {
    EXPECT_LT(NaiveError(quantized), bound);
    EXPECT_NEAR(*QuantizationError(quantized, resources), NaiveError(quantized), 1e-9);
  }
}

TEST(Quantized, BytesDependOnNeitherStorageNorTilesNorMemory) {
  const Tensor matrix = RandomMatrix(202, 4501).tensor;
  const Tensor stored_transposed = Transposed(
      InFile(DataType::kFloat, {4501, 202}, *Transposed(matrix, {1, 0}).ReadAll()).tensor, {1, 0});
  std::vector<double> weights(202);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = 1.0 / static_cast<double>(1 + i % 9);
  const Tensor importance = MakeTensor(DataType::kFloat, {202}, weights);
  const auto tensors_of = [&](const Tensor& source) {
    const auto cache = MakeScaleCache();
    // The scales of these blocks exceed a quarter of the least memory.
    const auto blocks = QuantizeBlocks(source, {4, 16, Codes::kAsymmetric}, importance, cache);
    const auto columns = QuantizeColumns(source, ColumnScales(source, 64, cache), 64);
    return std::vector{AsTypedCodes(blocks.codes, 4),
                       AsPackedRows(Transposed(blocks.codes, {1, 0}), 4, 16),
                       blocks.scales,
                       blocks.zero_points,
                       columns.codes,
                       columns.scales};
  };
  Resources ample({.threads = 3});
  Resources scant({.threads = 1, .max_memory = 1});
  const std::vector<Tensor> plain = tensors_of(matrix);
  const std::vector<Tensor> turned = tensors_of(stored_transposed);
  for (size_t i = 0; i < plain.size(); ++i) {
    const std::string expected = *plain[i].ReadAll();
    EXPECT_TRUE(ReadByTiles(plain[i], scant) == expected) << i;
    EXPECT_TRUE(ReadByTiles(turned[i], scant) == expected) << i;
    EXPECT_TRUE(ReadByTiles(turned[i], ample) == expected) << i;
  }
}

TEST(Quantized, SavingThreeTensorsReadsTheMatrixTwiceAndKeepsNothing) {
  const auto [matrix, source] = RandomMatrix(256, 512);
  const auto blocks = QuantizeBlocks(matrix, {4, 32, Codes::kAsymmetric}, {}, MakeScaleCache());
  Resources resources({.threads = 2});
  for (const Tensor& part : {AsTypedCodes(blocks.codes, 4), blocks.scales, blocks.zero_points}) {
    ReadByTiles(part, resources);
  }
  EXPECT_EQ(source->bytes_read(), 2 * matrix.byte_size());
  ReadByTiles(blocks.scales, resources);
  EXPECT_EQ(source->bytes_read(), 3 * matrix.byte_size());
}

TEST(Quantized, LayoutsPackAcrossRowsOrWithinThem) {
  const Tensor codes = MakeIntTensor(DataType::kInt8, {3, 3}, {1, 2, 3, 4, 5, 6, 7, -8, -1});
  EXPECT_EQ(Describe(AsTypedCodes(codes, 4)), "int4[3,3]");
  EXPECT_EQ(*AsTypedCodes(codes, 4).ReadAll(), "\x21\x43\x65\x87\x0f");
  const Tensor two_rows = Sliced(codes, 0, 0, 2).Viewed(DataType::kUint8, {2, 3});
  EXPECT_EQ(*AsTypedCodes(two_rows, 4).ReadAll(), "\x21\x43\x65");
  EXPECT_EQ(*AsPackedRows(two_rows, 4, 2).ReadAll(), "\x21\x03\x54\x06");
  EXPECT_EQ(*AsPackedRows(two_rows, 8, 4).ReadAll(), std::string("\1\2\3\0\4\5\6\0", 8));
}

}  // namespace
}  // namespace onnxmill::internal
