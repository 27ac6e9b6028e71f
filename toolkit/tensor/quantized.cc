#include "toolkit/tensor/quantized.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/quantize.h"
#include "toolkit/tensor/quantized_pieces.h"
#include "toolkit/tensor/quantized_scales.h"
#include "toolkit/tensor/recipe.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

// The scales and zero points that a box of the matrix needs.
class LocalScales {
 public:
  LocalScales(const QuantizedMatrix& quantized, const Box& box)
      : quantized_(quantized),
        blocks_(BlocksOf(box, quantized.block_size)),
        scales_(blocks_.element_count()),
        zero_points_(blocks_.element_count(), quantized.common_zero_point) {}

  absl::Status Read() {
    MILL_RETURN_IF_ERROR(quantized_.scales.ReadBox(blocks_, scales_.data()));
    if (!quantized_.zero_points) return absl::OkStatus();
    return quantized_.zero_points.ReadBox(blocks_, zero_points_.data());
  }

  const float* scales(int64_t row) const { return &scales_[Position(row)]; }
  const uint8_t* zero_points(int64_t row) const { return &zero_points_[Position(row)]; }

 private:
  int64_t Position(int64_t row) const {
    return (row / quantized_.block_size - blocks_.start[0]) * blocks_.extent[1];
  }

  const QuantizedMatrix& quantized_;
  Box blocks_;
  std::vector<float> scales_;
  std::vector<uint8_t> zero_points_;
};

std::vector<Tensor> OperandsWith(const Tensor& elements, const QuantizedMatrix& quantized) {
  std::vector<Tensor> operands = {elements, quantized.scales};
  if (quantized.zero_points) operands.push_back(quantized.zero_points);
  return operands;
}

class CodesRecipe : public Recipe {
 public:
  CodesRecipe(const QuantizedMatrix& quantized, kernels::CodeRange range)
      : Recipe({"codes",
                {quantized.block_size, quantized.common_zero_point, range.lowest, range.highest},
                OperandsWith(Converted(quantized.matrix, DataType::kFloat), quantized),
                range.lowest < 0 ? DataType::kInt8 : DataType::kUint8,
                quantized.matrix.dims()}),
        quantized_(quantized),
        range_(range) {}

  absl::Status Compute(const Box& box, void* out) const override {
    LocalScales local(quantized_, box);
    MILL_RETURN_IF_ERROR(local.Read());
    const int64_t block_size = quantized_.block_size;
    const Pieces pieces(operand(0), box, 1, box.element_count());
    for (int64_t i = 0; i < pieces.size(); ++i) {
      const Box piece = pieces[i];
      const Scratch values(PackedBytes(DataType::kFloat, piece.element_count()));
      MILL_RETURN_IF_ERROR(operand(0).ReadBox(piece, values.data()));
      const int64_t column = piece.start[1] - box.start[1];
      const int64_t end = piece.start[0] + piece.extent[0];
      for (int64_t row = piece.start[0], rows = 0; row < end; row += rows) {
        rows = std::min(block_size - row % block_size, end - row);
        kernels::QuantizeColumns(
            values.data<float>() + (row - piece.start[0]) * piece.extent[1], rows, piece.extent[1],
            local.scales(row) + column, local.zero_points(row) + column, range_,
            static_cast<uint8_t*>(out) + (row - box.start[0]) * box.extent[1] + column,
            box.extent[1]);
      }
    }
    return absl::OkStatus();
  }

  // The scales are saved next, and release themselves.
  void Release() const override { operand(0).Release(); }

 private:
  QuantizedMatrix quantized_;
  kernels::CodeRange range_;
};

class DequantizeRecipe : public Recipe {
 public:
  explicit DequantizeRecipe(const QuantizedMatrix& quantized)
      : Recipe({"dequantize",
                {quantized.block_size, quantized.common_zero_point},
                OperandsWith(quantized.codes, quantized),
                DataType::kFloat,
                quantized.codes.dims()}),
        quantized_(quantized) {}

  absl::Status Compute(const Box& box, void* out) const override {
    LocalScales local(quantized_, box);
    MILL_RETURN_IF_ERROR(local.Read());
    const Scratch codes(box.element_count());
    MILL_RETURN_IF_ERROR(quantized_.codes.ReadBox(box, codes.data()));
    const bool is_signed = quantized_.codes.type() == DataType::kInt8;
    auto* values = static_cast<float*>(out);
    for (int64_t row = 0, i = 0; row < box.extent[0]; ++row) {
      const float* scales = local.scales(box.start[0] + row);
      const uint8_t* zero_points = local.zero_points(box.start[0] + row);
      for (int64_t column = 0; column < box.extent[1]; ++column, ++i) {
        const int code = is_signed ? codes.data<int8_t>()[i] : codes.data<uint8_t>()[i];
        values[i] = static_cast<float>(code - zero_points[column]) * scales[column];
      }
    }
    return absl::OkStatus();
  }

 private:
  QuantizedMatrix quantized_;
};

QuantizedMatrix WithCodes(QuantizedMatrix quantized, kernels::CodeRange range) {
  quantized.codes = Tensor::FromRecipe(std::make_shared<CodesRecipe>(quantized, range));
  return quantized;
}

struct Squares {
  double of_errors = 0;
  double of_values = 0;
};

absl::Status AddSquares(const QuantizedMatrix& quantized, const Box& box, Squares& sums) {
  const Scratch values(PackedBytes(DataType::kFloat, box.element_count()));
  const Scratch rounded(PackedBytes(DataType::kFloat, box.element_count()));
  MILL_RETURN_IF_ERROR(Converted(quantized.matrix, DataType::kFloat).ReadBox(box, values.data()));
  MILL_RETURN_IF_ERROR(Dequantized(quantized).ReadBox(box, rounded.data()));
  for (int64_t i = 0, count = box.element_count(); i < count; ++i) {
    const double value = values.data<float>()[i];
    const double error = value - rounded.data<float>()[i];
    sums.of_errors += error * error;
    sums.of_values += value * value;
  }
  return absl::OkStatus();
}

}  // namespace

QuantizedMatrix QuantizeColumns(const Tensor& matrix, const Tensor& scales, int limit) {
  return WithCodes({.matrix = matrix, .block_size = matrix.dims()[0], .scales = scales},
                   {-limit, limit});
}

QuantizedMatrix QuantizeBlocks(const Tensor& matrix, const BlockScheme& scheme,
                               const Tensor& importance, const std::shared_ptr<ScaleCache>& cache) {
  BlockScales found = SearchBlockScales(matrix, scheme, importance, cache);
  if (scheme.bfloat16_scales)
    found.scales = Converted(Converted(found.scales, DataType::kBfloat16), DataType::kFloat);
  const int half = 1 << (scheme.bits - 1);
  const int lowest = scheme.codes == BlockScheme::Codes::kSigned ? -half : 0;
  return WithCodes({.matrix = matrix,
                    .block_size = scheme.block_size,
                    .scales = found.scales,
                    .zero_points = found.zero_points,
                    .common_zero_point = lowest + half},
                   {lowest, lowest + 2 * half - 1});
}

Tensor Dequantized(const QuantizedMatrix& quantized) {
  return Tensor::FromRecipe(std::make_shared<DequantizeRecipe>(quantized));
}

absl::StatusOr<double> QuantizationError(const QuantizedMatrix& quantized, Resources& resources) {
  const absl::Cleanup release = [&] {
    (quantized.zero_points ? quantized.zero_points : quantized.scales).Release();
  };
  MILL_RETURN_IF_ERROR(quantized.codes.Prepare(resources));
  // Pieces of a fixed size, summed in order, give the same figure under any resources.
  constexpr int64_t kPieceElements = 1 << 16;
  const int64_t row_step = quantized.scales.dims()[0] > 1 ? quantized.block_size : 1;
  const Pieces pieces(quantized.matrix, Box::Whole(quantized.matrix.dims()), row_step,
                      kPieceElements);
  std::vector<Squares> sums(pieces.size());
  MILL_RETURN_IF_ERROR(resources.ParallelFor(
      pieces.size(), [&](int64_t i) { return AddSquares(quantized, pieces[i], sums[i]); }));
  Squares total;
  for (const Squares& part : sums) {
    total.of_errors += part.of_errors;
    total.of_values += part.of_values;
  }
  return total.of_values == 0 ? 0 : std::sqrt(total.of_errors / total.of_values);
}

}  // namespace onnxmill::internal
