#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Replaces every call of one of the model's own functions, at any depth, by the function's body,
// converted to the model's opset. Then drops the functions and the imports that only they needed.
// Other custom operators stay. Recursion is an error. Returns the number of changes.
absl::StatusOr<int64_t> InlineFunctions(Model& model, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
