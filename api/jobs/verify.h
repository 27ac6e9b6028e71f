#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "check/verification/verification.h"
#include "io/load.h"

namespace onnxmill::internal {

// Runs both models and compares `b` with `a`. A wrong model is a verdict; an error means that a
// file could not be read or written. The paths of the reports are checked first, and writing them
// is left to the caller. Two folders are compared model by model.
absl::StatusOr<Verification> VerifyFiles(const std::string& a, const std::string& b,
                                         const Options& options);

// With `is_b_as_saved`, the check that it loads reads its file.
absl::StatusOr<Verification> VerifyModels(const LoadedModel& a, const LoadedModel& b,
                                          bool is_b_as_saved, const Options& options);

}  // namespace onnxmill::internal
