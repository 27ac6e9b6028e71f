#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/reports/json.h"

// For the files that people write. What is wrong with one is a usage error.
namespace onnxmill::internal {

absl::StatusOr<Json> ReadJsonFile(const std::string& path);

// A misspelt key would otherwise turn a check off in silence.
absl::Status ExpectObject(const Json& json, std::initializer_list<std::string_view> keys);

// A file without "version" counts as one of version 1.
absl::Status ExpectVersion(const Json& json, int version);

}  // namespace onnxmill::internal
