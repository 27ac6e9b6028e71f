#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/trials.h"

namespace onnxmill::internal {

// For each studied weight, what quantizing it alone costs the outputs, as RecordedOutputs::Loss.
//
// Each trial runs the model on the last two samples. Where there are too many weights to try one by
// one, those that play the same part in consecutive layers go together, and share their loss by
// size. With `compensates`, the weights are first rounded that way on other samples, since some
// gain far more from it than others.
absl::StatusOr<std::vector<double>> MeasureSensitivity(const Model& model, const Trials& trials,
                                                       const std::vector<Weight*>& weights,
                                                       bool compensates, PassContext& context);

}  // namespace onnxmill::internal
