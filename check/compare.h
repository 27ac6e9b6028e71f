#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/padding.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill {

// How an actual output differs from the expected one. The errors cover the elements that are finite
// in both and not padding.
struct Difference {
  double absolute = 0;  // The largest of any element.
  double relative = 0;  // In the L2 norm; against all zeros, the norm of the error itself.
  double cosine = 1;
  int64_t compared = 0;  // Elements.
  int64_t nans = 0;      // In the actual output, as are the infinities.
  int64_t infinities = 0;
  int64_t expected_nans = 0;  // Outside padding.
  // What no tolerance excuses: another shape, or a NaN or infinity on one side only.
  std::string flaw;

  // Keeps the worse of each error, and adds up the counts.
  void Absorb(const Difference& other);
};

// Each side is the tensors of one output. `type` is what the expected model says of its shape.
// Padded positions need only stay finite.
absl::StatusOr<Difference> Compare(const std::vector<Tensor>& expected,
                                   const std::vector<Tensor>& actual, const Type& type,
                                   const Padding& padding);

}  // namespace onnxmill
