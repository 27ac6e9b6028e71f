#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "passes/quantize/options.h"
#include "toolkit/kernels/range.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// Shows the elements of a tensor of an IsFloat type, in order, a short run at a time.
absl::Status ForEachRunOfFloats(const Tensor& tensor,
                                absl::FunctionRef<void(std::span<const float>)> visit);

// The range that the codes of each value should cover. Min/max takes one run over the samples;
// the other methods take a second, for a histogram of fixed size per value. `also` watches the
// first.
absl::StatusOr<std::vector<kernels::Range>> CalibrateRanges(const Model& model,
                                                            const std::vector<const Value*>& values,
                                                            CalibrationMethod method,
                                                            Calibration& calibration,
                                                            Calibration::Observer also);

}  // namespace onnxmill::internal
