#include "passes/quantize/smoothing.h"

#include <algorithm>
#include <cmath>

#include "passes/quantize/importance.h"
#include "passes/quantize/median.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr double kLargestFactor = 64;
// A row that is looked up gains nothing, and its other channels lose codes.
constexpr double kLargestFactorInTable = 8;

constexpr double kLeastFactor = 0.25;
constexpr double kLeastGain = 0.15;

// The roots of `squares`, as multiples of the median live one. Empty if none is live.
std::vector<double> RelativeRoots(std::vector<double> squares) {
  constexpr double kDeadShare = 1e-8;
  if (squares.empty()) return squares;
  std::vector<double> live = squares;
  std::erase_if(
      live, [least = kDeadShare * std::ranges::max(squares)](double it) { return it <= least; });
  if (live.empty()) return live;
  const double median = Median(std::move(live));
  for (double& it : squares) it = std::sqrt(it / median);
  return squares;
}

double LargestFactor(const Weight& weight) {
  return weight.Has(WeightUse::Kind::kLookup) ? kLargestFactorInTable : kLargestFactor;
}

void SetFactors(Weight& weight, std::vector<double> factors) {
  weight.smoothing.of_rows = MakeTensor(DataType::kFloat, {std::ssize(factors), 1}, factors);
  for (double& it : factors) it = 1 / it;
  weight.smoothing.of_inputs = MakeTensor(DataType::kFloat, {std::ssize(factors)}, factors);
}

// A block's errors are in proportion to its rows, and each is multiplied by an input.
double ExpectedNoise(const ChannelSizes& sizes, const std::vector<double>& factors,
                     size_t block_size) {
  double noise = 0;
  for (size_t first = 0; first < factors.size(); first += block_size) {
    double inputs = 0, rows = 0;
    for (size_t k = first; k < std::min(first + block_size, factors.size()); ++k) {
      inputs += std::pow(sizes.of_inputs[k] / factors[k], 2);
      rows += std::pow(sizes.of_rows[k] * factors[k], 2);
    }
    noise += inputs * rows;
  }
  return noise;
}

}  // namespace

void Smooth(Weight& weight, SmoothingStrength strength) {
  if (weight.tensor.rank() != 2 || weight.HasCrosswiseUse()) return;
  // A channel counts as large only if it is in every product.
  std::vector<double> factors;
  for (const WeightUse& use : weight.uses) {
    if (use.kind == WeightUse::Kind::kLookup) continue;
    const std::vector<double> sizes =
        RelativeRoots(EstimateMeanSquares(weight, use, Gains::kOfNorms));
    if (sizes.empty()) return;
    if (factors.empty()) factors = sizes;
    std::ranges::transform(factors, sizes, factors.begin(), std::ranges::min);
  }
  if (factors.empty() || std::ranges::max(factors) < strength.least_outlier) return;
  const double most = LargestFactor(weight);
  for (double& it : factors) it = std::clamp(std::pow(it, strength.share_moved), 1.0, most);
  SetFactors(weight, std::move(factors));
}

absl::StatusOr<ChannelSizes> MeasureSizes(const Weight& weight, std::vector<double> of_inputs) {
  constexpr int64_t kStrips = 8;
  constexpr int64_t kStripWidth = 64;
  const Tensor matrix = Converted(weight.Matrix(), DataType::kFloat);
  const int64_t rows = matrix.dims()[0], columns = matrix.dims()[1];
  std::vector<double> squares(rows);
  for (int64_t first = 0; first < columns; first += std::max(kStripWidth, columns / kStrips)) {
    const int64_t width = std::min(kStripWidth, columns - first);
    std::vector<float> strip(rows * width);
    MILL_RETURN_IF_ERROR(matrix.ReadBox({{0, first}, {rows, width}}, strip.data()));
    for (int64_t i = 0; i < rows * width; ++i) squares[i / width] += double{strip[i]} * strip[i];
  }
  for (double& it : of_inputs) it *= it;
  return ChannelSizes{RelativeRoots(std::move(of_inputs)), RelativeRoots(std::move(squares))};
}

void SmoothBlocks(Weight& weight, const ChannelSizes& sizes, SmoothingStrength strength) {
  const auto is_seen = [](const WeightUse& use) {
    return use.kind == WeightUse::Kind::kLookup || ActivationOf(use);
  };
  if (sizes.of_inputs.empty() || sizes.of_rows.empty() || weight.HasCrosswiseUse() ||
      !std::ranges::all_of(weight.uses, is_seen)) {
    return;
  }
  // A channel that the samples hardly used may matter on other inputs.
  constexpr double kLeastSize = 0.1;
  std::vector<double> factors(sizes.of_rows.size());
  for (size_t k = 0; k < factors.size(); ++k) {
    const double factor =
        std::pow(std::max(sizes.of_inputs[k], kLeastSize), strength.share_moved) /
        std::pow(std::max(sizes.of_rows[k], kLeastSize), strength.share_moved_back);
    factors[k] = std::clamp(factor, kLeastFactor, LargestFactor(weight));
  }
  const size_t block_size = weight.scheme->block_size;
  const double before = ExpectedNoise(sizes, std::vector<double>(factors.size(), 1), block_size);
  if (ExpectedNoise(sizes, factors, block_size) < (1 - kLeastGain) * before)
    SetFactors(weight, std::move(factors));
}

}  // namespace onnxmill::internal
