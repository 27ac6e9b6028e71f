#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "api/options/options.h"

namespace onnxmill::internal {

// Draws a progress line on stderr. Empty unless that is a terminal.
ProgressCallback MakeProgressLine();
void ClearProgressLine();

// To stdout. Fails if that can't be written.
absl::Status PrintResult(std::string_view text);
// To stderr.
void PrintWarnings(const std::vector<std::string>& warnings);

}  // namespace onnxmill::internal
