#pragma once

#include <string_view>

#include "absl/strings/match.h"

// The endings of models' names. They match in any case.
namespace onnxmill::internal {

inline bool IsBinaryPath(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".onnx"); }
inline bool IsTextPath(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".onnxtxt"); }
inline bool IsModelPath(std::string_view path) { return IsBinaryPath(path) || IsTextPath(path); }

}  // namespace onnxmill::internal
