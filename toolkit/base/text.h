#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace onnxmill::internal {

// Parses "512KiB", "1.5GB" or "1000000".
absl::StatusOr<int64_t> ParseByteSize(std::string_view text);

// "786.1 MiB", "512 B".
std::string FormatByteSize(int64_t bytes);

// Whether `name` contains any of the words, in upper or lower case.
bool Mentions(std::string_view name, std::initializer_list<std::string_view> words);

// Escapes control characters and malformed UTF-8, so that names from a model can't drive a
// terminal.
std::string Printable(std::string_view text, bool keep_newlines = false);

}  // namespace onnxmill::internal
