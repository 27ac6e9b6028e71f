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

}  // namespace onnxmill::internal
