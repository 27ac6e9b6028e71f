#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/weights.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// For each weight, how much an error in each row of its Matrix() matters: the mean square of the
// input channel that multiplies the row, over all samples and uses, scaled to (0, 1]. There is no
// tensor for a weight whose inputs the samples never showed.
absl::StatusOr<std::vector<Tensor>> MeasureImportance(const Model& model,
                                                      const std::vector<Weight*>& weights,
                                                      Calibration& calibration);

// The same without samples, for inputs that come from a normalization: its gain and bias tell how
// large each channel is. There is no tensor for other weights.
Tensor EstimateImportance(const Weight& weight);

// A factor that follows no normalization may just as well even its input out.
enum class Gains { kAny, kOfNorms };
// That estimate for one use, unscaled. Empty if there is none.
std::vector<double> EstimateMeanSquares(const Weight& weight, const WeightUse& use, Gains gains);

}  // namespace onnxmill::internal
