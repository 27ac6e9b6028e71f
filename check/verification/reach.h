#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/samples/sample.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// Notes on what none of the samples reached, and so nothing vouches for: branches of an If, and
// weights that only such a branch reads, or that were applied to no rows, as an expert is that no
// token chose. Loops are not looked into. It runs what decides these things, and nothing in a model
// that has neither.
absl::StatusOr<std::vector<std::string>> DescribeUnreached(const Model& model,
                                                           const std::vector<Sample>& samples,
                                                           bool for_gpu, OnnxRuntime& runtime);

}  // namespace onnxmill::internal
