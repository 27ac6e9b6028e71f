#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/diff/matching.h"
#include "toolkit/base/resources.h"

namespace onnxmill::internal {

struct WeightChange {
  // A tensor converts to false in the model that lacks the weight.
  std::string name_a, name_b;
  Tensor a, b;
  // For two float tensors of one shape, and for small integer ones. The first is in the L2 norm.
  std::optional<double> relative_error;
  std::optional<double> largest_error;
};

struct WeightChanges {
  int64_t same = 0;
  std::vector<WeightChange> changed;  // The largest relative errors first.
};

// Compares the weights that partners read at the same place, and of the rest those with one name.
// Each is read once, a slab at a time. `progress` is told the bytes done and their total.
absl::StatusOr<WeightChanges> CompareWeights(const Model& a, const Model& b,
                                             const Matching& matching, Resources& resources,
                                             const std::function<void(int64_t, int64_t)>& progress);

}  // namespace onnxmill::internal
