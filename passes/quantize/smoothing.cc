#include "passes/quantize/smoothing.h"

#include <algorithm>
#include <cmath>

#include "passes/quantize/importance.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr double kLargestFactor = 64;
// A row that is looked up gains nothing, and its other channels lose codes.
constexpr double kLargestFactorInTable = 8;

// Of each input channel, as a multiple of the median live one. Empty if that is not known.
std::vector<double> RelativeSizes(const Weight& weight, const WeightUse& use) {
  constexpr double kDeadShare = 1e-8;
  std::vector<double> sizes = EstimateMeanSquares(weight, use, Gains::kOfNorms);
  if (sizes.empty()) return sizes;
  std::vector<double> live = sizes;
  std::erase_if(live,
                [least = kDeadShare * std::ranges::max(sizes)](double it) { return it <= least; });
  if (live.empty()) return live;
  std::ranges::sort(live);
  for (double& it : sizes) it = std::sqrt(it / live[live.size() / 2]);
  return sizes;
}

}  // namespace

void Smooth(Weight& weight, SmoothingStrength strength) {
  if (weight.tensor.rank() != 2 || weight.HasCrosswiseUse()) return;
  // A channel counts as large only if it is in every product.
  std::vector<double> factors;
  for (const WeightUse& use : weight.uses) {
    if (use.kind == WeightUse::Kind::kLookup) continue;
    const std::vector<double> sizes = RelativeSizes(weight, use);
    if (sizes.empty()) return;
    if (factors.empty()) factors = sizes;
    std::ranges::transform(factors, sizes, factors.begin(), std::ranges::min);
  }
  if (factors.empty() || std::ranges::max(factors) < strength.least_outlier) return;
  const double most = weight.Has(WeightUse::Kind::kLookup) ? kLargestFactorInTable : kLargestFactor;
  for (double& it : factors) it = std::clamp(std::pow(it, strength.share_moved), 1.0, most);
  weight.smoothing.of_rows = MakeTensor(DataType::kFloat, {std::ssize(factors), 1}, factors);
  for (double& it : factors) it = 1 / it;
  weight.smoothing.of_inputs = MakeTensor(DataType::kFloat, {std::ssize(factors)}, factors);
}

}  // namespace onnxmill::internal
