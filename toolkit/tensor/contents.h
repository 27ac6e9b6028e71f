#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/base/resources.h"
#include "toolkit/kernels/range.h"
#include "toolkit/tensor/tensor.h"

// Facts about the elements of tensors of any size, found a slab at a time.
namespace onnxmill::internal {

// For the IsFloat types. Found once per tensor.
absl::StatusOr<kernels::Range> ValueRange(const Tensor& tensor, Resources& resources);

// Whether type, dimensions and bytes are the same. Stops at the first tile that differs.
absl::StatusOr<bool> SameContents(const Tensor& a, const Tensor& b, Resources& resources);

// For each tensor, the index of the first one with the same contents. The answer rests on a
// comparison of every byte; tensors without a twin are usually told apart by a small sample.
absl::StatusOr<std::vector<size_t>> FindFirstCopies(const std::vector<Tensor>& tensors,
                                                    Resources& resources);

}  // namespace onnxmill::internal
