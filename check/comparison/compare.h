#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "check/comparison/difference.h"
#include "check/comparison/padding.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

struct CompareOptions {
  // Whether to fill in Difference::part, for floats.
  bool by_parts = false;
  // The expected output from a run on memory full of NaN. Elements that are not the same there are
  // undefined, and left out.
  const std::vector<Tensor>* poisoned = nullptr;
};

// Each side is the tensors of one output. `type` is what the expected model says of its shape.
// Padded positions need only stay finite.
absl::StatusOr<Difference> Compare(const std::vector<Tensor>& expected,
                                   const std::vector<Tensor>& actual, const Type& type,
                                   const Padding& padding, const CompareOptions& options = {});

}  // namespace onnxmill::internal
