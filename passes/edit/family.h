#pragma once

#include "absl/status/statusor.h"
#include "passes/edit/options.h"
#include "passes/family.h"

namespace onnxmill::internal {

// Options that contradict each other are a usage error.
absl::StatusOr<PassFamily> EditFamily(const EditOptions& options, const Goal& goal);

}  // namespace onnxmill::internal
