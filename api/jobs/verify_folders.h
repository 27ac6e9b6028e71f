#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "check/verification/verification.h"

namespace onnxmill::internal {

// Compares each model of the folder `a`, at any depth, with the one at the same place in `b`. One
// that is missing there is a mismatch, and one that can't be loaded is inconclusive; neither stops
// the others. The verdict is the worst of them all.
absl::StatusOr<Verification> VerifyFolders(const std::string& a, const std::string& b,
                                           const Options& options);

}  // namespace onnxmill::internal
