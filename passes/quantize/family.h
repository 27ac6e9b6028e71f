#pragma once

#include "absl/status/statusor.h"
#include "passes/family.h"
#include "passes/quantize/options.h"

namespace onnxmill::internal {

// Options that contradict each other are a usage error. `later` is what lowers the precision of the
// rest afterwards, which --max-error has to count in.
absl::StatusOr<PassFamily> QuantizeFamily(const QuantizeOptions& options, const Goal& goal,
                                          const PassFamily& later);

}  // namespace onnxmill::internal
