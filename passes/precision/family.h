#pragma once

#include "absl/status/statusor.h"
#include "passes/family.h"
#include "passes/precision/options.h"

namespace onnxmill::internal {

// Options that contradict each other are a usage error.
absl::StatusOr<PassFamily> PrecisionFamily(const PrecisionOptions& options, const Goal& goal);

}  // namespace onnxmill::internal
