#pragma once

#include "absl/status/statusor.h"
#include "passes/family.h"
#include "passes/fusion/options.h"

namespace onnxmill::internal {

// Options that contradict each other are a usage error.
absl::StatusOr<PassFamily> FusionFamily(const FusionOptions& options, const FusionSupport& support,
                                        const Goal& goal);

}  // namespace onnxmill::internal
