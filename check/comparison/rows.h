#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "check/comparison/difference.h"
#include "check/comparison/padding.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// Compares the rows, along the last axis, of an output whose name says that it holds logits or
// embeddings. Rows at padded positions are left out, and so are those that are not finite, apart
// from suppressed logits. Any other output has no rows: a float[N,C,H,W] has its classes elsewhere.
absl::StatusOr<RowDifference> CompareRows(std::string_view name, const Tensor& expected,
                                          const Tensor& actual, const Type& type,
                                          const Padding& padding);

}  // namespace onnxmill::internal
