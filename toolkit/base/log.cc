#include "toolkit/base/log.h"

#include <atomic>
#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

std::atomic<LogLevel> current_level = LogLevel::kWarning;

}  // namespace

void SetLogLevel(LogLevel level) { current_level = level; }

bool IsLogged(LogLevel level) { return level <= current_level; }

void Log(LogLevel level, std::string_view message) {
  if (!IsLogged(level)) return;
  constexpr const char* kLabels[] = {"error", "warning", "info", "debug"};
  const std::string line =
      absl::StrCat("onnxmill: ", kLabels[static_cast<int>(level)], ": ", Printable(message), "\n");
  std::fputs(line.c_str(), stderr);
}

}  // namespace onnxmill::internal
