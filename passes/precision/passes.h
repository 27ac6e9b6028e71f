#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/goal.h"
#include "passes/precision/options.h"
#include "toolkit/pass/pass.h"

// The bodies of the passes. Each returns its number of changes.
namespace onnxmill::internal::precision {

// float32, and the other half type, to `half`.
absl::StatusOr<int64_t> Narrow(DataType half, const PrecisionOptions& options, const Goal& goal,
                               Model& model, PassContext& context);

// Stores the weights in float16, and leaves every node in its type.
absl::StatusOr<int64_t> NarrowWeights(const PrecisionOptions& options, const Goal& goal,
                                      Model& model, PassContext& context);

// `half` to float32.
absl::StatusOr<int64_t> Widen(DataType half, const PrecisionOptions& options, const Goal& goal,
                              Model& model, PassContext& context);

absl::StatusOr<int64_t> PropagateCasts(const PrecisionOptions& options, const Goal& goal,
                                       Model& model, PassContext& context);

}  // namespace onnxmill::internal::precision
