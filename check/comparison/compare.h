#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "check/comparison/difference.h"
#include "check/comparison/padding.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// Each side is the tensors of one output. `type` is what the expected model says of its shape.
// Padded positions need only stay finite.
absl::StatusOr<Difference> Compare(const std::vector<Tensor>& expected,
                                   const std::vector<Tensor>& actual, const Type& type,
                                   const Padding& padding);

}  // namespace onnxmill::internal
