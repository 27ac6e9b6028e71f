#pragma once

#include "absl/status/statusor.h"
#include "passes/family.h"
#include "passes/quantize/options.h"

namespace onnxmill::internal {

// Options that contradict each other are a usage error.
absl::StatusOr<PassFamily> QuantizeFamily(const QuantizeOptions& options, const Goal& goal);

}  // namespace onnxmill::internal
