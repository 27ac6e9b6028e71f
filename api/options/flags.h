#pragma once

#include <string_view>
#include <vector>

#include "api/options/flag.h"
#include "api/options/options.h"

namespace onnxmill::internal {

// In the order of --help.
std::vector<Flag> FlagsOf(std::string_view command);

// Whether the value names a file or a folder.
bool TakesPath(const Flag& flag);

// Applies the settings in order. An unknown name or a bad value is a usage error that names it.
absl::Status ApplySettings(std::string_view command, const std::vector<Setting>& settings,
                           Options& options);

// Applies the ONNXMILL_* variables for the flags that `given` does not set.
absl::Status ApplyEnvironment(std::string_view command, const std::vector<Setting>& given,
                              Options& options);

}  // namespace onnxmill::internal
