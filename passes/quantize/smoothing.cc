#include "passes/quantize/smoothing.h"

#include <algorithm>
#include <cmath>

#include "passes/quantize/importance.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// Each as a multiple of the median channel. Less than the first does not repay the extra Mul.
constexpr double kLeastOutlier = 2;
constexpr double kLargestOutlier = 256;
// At 1 the weights would take on all the unevenness, though its size is only an estimate.
constexpr double kShareMoved = 0.75;

bool MultipliesLastAxis(const WeightUse& use) {
  return !use.crosswise && use.kind != WeightUse::Kind::kConvolution && !use.node->Int("transA", 0);
}

}  // namespace

void Smooth(Weight& weight) {
  if (weight.tensor.rank() != 2 || !std::ranges::all_of(weight.uses, MultipliesLastAxis)) return;
  const Tensor squares = EstimateImportance(weight);
  std::vector<float> sorted(squares ? squares.element_count() : 0);
  if (sorted.empty() || !squares.ReadBytes(0, squares.byte_size(), sorted.data()).ok()) return;
  std::vector<double> factors(sorted.begin(), sorted.end());
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  if (sorted.back() < kLeastOutlier * kLeastOutlier * median) return;
  for (double& it : factors)
    it = std::pow(std::clamp(std::sqrt(it / median), 1.0, kLargestOutlier), kShareMoved);
  weight.smoothing.of_rows = MakeTensor(DataType::kFloat, {std::ssize(factors), 1}, factors);
  for (double& it : factors) it = 1 / it;
  weight.smoothing.of_inputs = MakeTensor(DataType::kFloat, {std::ssize(factors)}, factors);
}

}  // namespace onnxmill::internal
