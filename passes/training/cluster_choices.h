#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/training/options.h"

namespace onnxmill::internal {

// Reads "CLUSTER:STRATEGY:COUNT,...". Errors are ones of usage.
absl::StatusOr<std::vector<ClusterChoice>> ParseClusterChoices(std::string_view text);

}  // namespace onnxmill::internal
