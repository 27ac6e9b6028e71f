#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/weights.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// What the samples show of the input channels that multiply the rows of a weight's Matrix(), over
// all its uses. Both are empty for a weight whose inputs they never showed.
struct MeasuredChannels {
  // How much an error in each row matters: the channel's mean square, scaled to (0, 1].
  Tensor importance;
  std::vector<double> sizes;  // In proportion to the mean magnitudes.
};
absl::StatusOr<std::vector<MeasuredChannels>> MeasureChannels(const Model& model,
                                                              const std::vector<Weight*>& weights,
                                                              SampleRange samples,
                                                              Calibration& calibration);

// The importance without samples, for inputs that come from a normalization: its gain and bias tell
// how large each channel is. There is no tensor for other weights.
Tensor EstimateImportance(const Weight& weight);

// A factor that follows no normalization may just as well even its input out.
enum class Gains { kAny, kOfNorms };
// That estimate for one use, unscaled. Empty if there is none.
std::vector<double> EstimateMeanSquares(const Weight& weight, const WeightUse& use, Gains gains);

}  // namespace onnxmill::internal
