#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/quantize/method.h"

namespace onnxmill::internal {

// The body of the quantizing passes: chooses the weights, raises the opset if they need it, has
// `method` rewrite them, and notes what became of each. Returns the number of changes.
absl::StatusOr<int64_t> Quantize(Method& method, const QuantizeRequest& request, Model& model,
                                 PassContext& context);

}  // namespace onnxmill::internal
