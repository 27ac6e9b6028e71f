#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/placement.h"
#include "passes/quantize/weights.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// An activation has one scale, so where its channels differ much in size on the samples, the small
// ones get only a few codes. This evens them out, as SmoothQuant does, by factors that cancel:
//
//   MatMul(x, w)  becomes  MatMul(x / s, s * w)     for an input that comes from float nodes,
//   Conv(x, w)    becomes  Conv(x, w / s) * s       for a result that goes to float nodes.
//
// Values inside a chain of integer nodes stay as they are, and so do weights with several uses.
// Every name keeps its meaning, but for those of the weights. Returns the number of values.
absl::StatusOr<int64_t> EqualizeChannels(Model& model, const std::vector<Weight*>& weights,
                                         const NodeSet& integer_nodes,
                                         const std::vector<QuantizedValue>& placement,
                                         Calibration& calibration);

}  // namespace onnxmill::internal
