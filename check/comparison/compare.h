#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "check/comparison/difference.h"
#include "check/comparison/padding.h"
#include "toolkit/base/resources.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

struct CompareOptions {
  // Whether to fill in Difference::part, for floats.
  bool by_parts = false;
  // The expected output from a run on memory full of NaN. Elements that are not the same there are
  // undefined, and left out.
  const std::vector<Tensor>* poisoned = nullptr;
  // The same for a run that disturbs only what padding leaves undefined, and so counts only at the
  // positions of `all_padding`.
  const std::vector<Tensor>* disturbed = nullptr;
  const Padding* all_padding = nullptr;
  const Resources* resources = nullptr;  // If set, the comparison can be cancelled.
};

// Each side is the tensors of one output. `type` is what the expected model says of its shape.
// Padded positions need only stay finite.
absl::StatusOr<Difference> Compare(const std::vector<Tensor>& expected,
                                   const std::vector<Tensor>& actual, const Type& type,
                                   const Padding& padding, const CompareOptions& options = {});

}  // namespace onnxmill::internal
