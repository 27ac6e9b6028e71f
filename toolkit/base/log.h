#pragma once

#include <string_view>

namespace onnxmill::internal {

enum class LogLevel { kError, kWarning, kInfo, kDebug };

// The level is shared by the whole process, and starts at kWarning.
void SetLogLevel(LogLevel level);
bool IsLogged(LogLevel level);

// Writes one line to stderr, with control characters escaped.
void Log(LogLevel level, std::string_view message);

}  // namespace onnxmill::internal
