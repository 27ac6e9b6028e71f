#include "passes/quantize/compensated_rounding.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>
#include <span>

#include "passes/quantize/median.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/block_rounding.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

// The diagonal grows by a share of itself and of its median: this one, and the second for each
// channel per token. With few tokens, most of what the channels seem to have in common is chance.
constexpr double kLeastDamping = 0.01;
constexpr double kDampingOfChance = 0.3;
// The share of the median for a weight with other uses, to which all directions matter alike.
constexpr double kDampingOfOtherUses = 0.3;

constexpr int64_t kColumnsPerTask = 96;
constexpr int64_t kCodesAtOnce = 8 << 20;

struct Block {
  int64_t index;  // Among those of the matrix.
  int64_t first;  // Of its rows in the sorted order.
  int64_t size;
};

// The channels from the smallest to the largest, block by block.
struct Order {
  Order(const std::vector<double>& squares, int64_t block_size) {
    const int64_t count = std::ssize(squares);
    std::vector<double> largest;
    for (int64_t first = 0; first < count; first += block_size) {
      const int64_t size = std::min(block_size, count - first);
      blocks.push_back({first / block_size, 0, size});
      largest.push_back(std::ranges::max(std::span(squares).subspan(first, size)));
    }
    std::ranges::stable_sort(blocks, {}, [&](const Block& it) { return largest[it.index]; });
    channels.resize(count);
    for (int64_t first = 0; Block& block : blocks) {
      block.first = std::exchange(first, first + block.size);
      const std::span own = std::span(channels).subspan(block.first, block.size);
      std::iota(own.begin(), own.end(), block.index * block_size);
      std::ranges::stable_sort(own, {}, [&](int64_t channel) { return squares[channel]; });
    }
  }

  std::vector<Block> blocks;
  std::vector<int64_t> channels;
};

std::vector<double> DiagonalOf(const FloatMatrix& matrix, const std::vector<float>& factors) {
  std::vector<double> diagonal(matrix.rows());
  for (int64_t i = 0; i < matrix.rows(); ++i)
    diagonal[i] = matrix.row(i)[i] * factors[i] * factors[i];
  return diagonal;
}

double MedianOfNonZero(std::vector<double> values) {
  std::erase(values, 0);
  return Median(std::move(values));
}

// Of the Gram matrix, sorted and damped.
std::optional<FloatMatrix> CholeskyFactor(const InputStatistics& inputs,
                                          const std::vector<float>& factors, const Order& order,
                                          bool has_other_uses) {
  const std::vector<double> squares = DiagonalOf(inputs.gram, factors);
  const double median = MedianOfNonZero(squares);
  if (median == 0 || !std::isfinite(std::ranges::max(squares))) return std::nullopt;
  const int64_t count = std::ssize(squares);
  const double share = kLeastDamping + kDampingOfChance * static_cast<double>(count) /
                                           static_cast<double>(inputs.tokens);
  const double floor = median * (share + (has_other_uses ? kDampingOfOtherUses : 0));
  FloatMatrix factor(count, count);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      const auto [column, row] = std::minmax(order.channels[i], order.channels[j]);
      factor.row(i)[j] = inputs.gram.row(row)[column] * factors[row] * factors[column];
    }
    factor.row(i)[i] = static_cast<float>(squares[order.channels[i]] * (1 + share) + floor);
  }
  if (!kernels::BestAlgebra().factor_cholesky(factor.Whole())) return std::nullopt;
  return factor;
}

FloatMatrix Sorted(const FloatMatrix& matrix, const Order& order) {
  FloatMatrix sorted(matrix.rows(), matrix.columns());
  for (int64_t i = 0; i < matrix.rows(); ++i)
    std::copy_n(matrix.row(order.channels[i]), matrix.columns(), sorted.row(i));
  return sorted;
}

FloatMatrix WithRowsScaled(const FloatMatrix& matrix, const std::vector<float>& factors) {
  FloatMatrix scaled(matrix.rows(), matrix.columns());
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    std::transform(matrix.row(i), matrix.row(i + 1), scaled.row(i),
                   [factor = factors[i]](float it) { return it * factor; });
  }
  return scaled;
}

// The bytes of RoundedRows for some columns of the matrix.
struct Slab {
  int64_t first_column;
  std::string codes, scales, zero_points;
};

class Rounder {
 public:
  Rounder(const Tensor& matrix, const std::vector<float>& factors, const BlockScheme& scheme,
          Order order, FloatMatrix factor, const FloatMatrix* drift, int64_t tokens)
      : matrix_(Converted(matrix, DataType::kFloat)),
        factors_(factors),
        trusted_factors_(factors),
        scheme_(scheme),
        order_(std::move(order)),
        factor_(std::move(factor)),
        drift_(drift) {
    // The fewer the tokens, the more of the drift is theirs alone.
    const float trust = static_cast<float>(tokens) / static_cast<float>(tokens + rows());
    for (float& it : trusted_factors_) it *= trust;
  }

  absl::StatusOr<RoundedRows> Round(int64_t first, int64_t columns, Resources& resources) const {
    const int64_t blocks = std::ssize(order_.blocks);
    Slab slab{first, std::string(columns * rows(), 0),
              std::string(PackedBytes(DataType::kFloat, columns * blocks), 0),
              std::string(columns * blocks, 0)};
    MILL_RETURN_IF_ERROR(
        resources.ParallelFor(DivideUp(columns, kColumnsPerTask), [&](int64_t task) {
          const int64_t done = task * kColumnsPerTask;
          return RoundColumns(first + done, std::min(kColumnsPerTask, columns - done), slab);
        }));
    return RoundedRows{
        Tensor::FromBytes(is_signed() ? DataType::kInt8 : DataType::kUint8, {columns, rows()},
                          std::move(slab.codes)),
        Tensor::FromBytes(DataType::kFloat, {columns, blocks}, std::move(slab.scales)),
        is_symmetric()
            ? Tensor()
            : Tensor::FromBytes(DataType::kUint8, {columns, blocks}, std::move(slab.zero_points))};
  }

 private:
  int64_t rows() const { return factor_.rows(); }
  bool is_signed() const { return scheme_.codes == BlockScheme::Codes::kSigned; }
  bool is_symmetric() const { return scheme_.codes != BlockScheme::Codes::kAsymmetric; }

  absl::Status RoundColumns(int64_t first, int64_t columns, Slab& slab) const {
    const kernels::LinearAlgebra& algebra = kernels::BestAlgebra();
    FloatMatrix values(rows(), columns), carried(rows(), columns);
    MILL_RETURN_IF_ERROR(matrix_.ReadBox({{0, first}, {rows(), columns}}, values.row(0)));
    if (drift_) {
      algebra.add_transposed_product(
          drift_->Whole(), WithRowsScaled(values, trusted_factors_).Whole(), carried.Whole());
      carried = Sorted(WithRowsScaled(carried, factors_), order_);
      algebra.solve_lower(factor_.Whole(), carried.Whole());
    }
    values = Sorted(values, order_);

    std::vector<uint8_t> codes(scheme_.block_size * columns), zero_points(columns);
    std::vector<float> scales(columns);
    const int offset = is_signed() ? 1 << (scheme_.bits - 1) : 0;
    for (const auto& [index, start, size] : order_.blocks | std::views::reverse) {
      const kernels::MatrixView block = values.Part(start, size, 0, columns);
      kernels::RoundBlock(block, factor_.Part(start, size, start, size),
                          carried.Part(start, size, 0, columns),
                          {scheme_.bits, is_symmetric(), scheme_.bfloat16_scales, codes.data(),
                           scales.data(), zero_points.data()});
      algebra.add_transposed_product(factor_.Part(start, size, 0, start), block,
                                     carried.Part(0, start, 0, columns));
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t row = first - slab.first_column + column;
        for (int64_t i = 0; i < size; ++i)
          slab.codes[row * rows() + order_.channels[start + i]] =
              static_cast<char>(codes[i * columns + column] - offset);
        const int64_t at = row * std::ssize(order_.blocks) + index;
        std::memcpy(&slab.scales[at * sizeof(float)], &scales[column], sizeof(float));
        slab.zero_points[at] = static_cast<char>(zero_points[column]);
      }
    }
    return absl::OkStatus();
  }

  Tensor matrix_;
  const std::vector<float>& factors_;
  std::vector<float> trusted_factors_;
  BlockScheme scheme_;
  Order order_;
  FloatMatrix factor_;
  const FloatMatrix* drift_;
};

}  // namespace

RoundedRows Joined(const std::vector<RoundedRows>& parts, int axis) {
  const auto join = [&](Tensor RoundedRows::* member) {
    std::vector<Tensor> tensors(parts.size());
    std::ranges::transform(parts, tensors.begin(), member);
    return tensors[0] ? Concatenated(tensors, axis) : Tensor();
  };
  return {join(&RoundedRows::codes), join(&RoundedRows::scales), join(&RoundedRows::zero_points)};
}

absl::StatusOr<std::optional<RoundedRows>> RoundWithCompensation(
    const Tensor& matrix, const std::vector<float>& factors, const BlockScheme& scheme,
    const InputStatistics& inputs, bool has_other_uses, Calibration& calibration,
    Resources& resources) {
  Order order(DiagonalOf(inputs.gram, factors), scheme.block_size);
  std::optional<FloatMatrix> factor = CholeskyFactor(inputs, factors, order, has_other_uses);
  if (!factor) return std::nullopt;
  const bool follows_drift = inputs.drift.rows() > 0 && !has_other_uses;
  const Rounder rounder(matrix, factors, scheme, std::move(order), *std::move(factor),
                        follows_drift ? &inputs.drift : nullptr, inputs.tokens);

  const int64_t step = (kCodesAtOnce / matrix.dims()[0] / kColumnsPerTask + 1) * kColumnsPerTask;
  std::vector<RoundedRows> slabs;
  for (int64_t first = 0; first < matrix.dims()[1]; first += step) {
    MILL_ASSIGN_OR_RETURN(
        RoundedRows slab,
        rounder.Round(first, std::min(step, matrix.dims()[1] - first), resources));
    MILL_ASSIGN_OR_RETURN(const kernels::Range scales, ValueRange(slab.scales, resources));
    if (scales.has_non_finite) return std::nullopt;
    for (Tensor* part : {&slab.codes, &slab.scales, &slab.zero_points}) {
      if (*part) MILL_RETURN_IF_ERROR(calibration.Store(*part));
    }
    slabs.push_back(std::move(slab));
  }
  return Joined(slabs, 0);
}

}  // namespace onnxmill::internal
