#include "cli/terminal.h"

#include <chrono>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "toolkit/base/os/program.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

constexpr int kBarWidth = 30;
constexpr auto kRedrawInterval = std::chrono::milliseconds(50);

bool line_is_drawn = false;

void Draw(std::string_view activity, int64_t done, int64_t total) {
  static std::chrono::steady_clock::time_point next_draw;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw && (total == 0 || done < total)) return;
  next_draw = now + kRedrawInterval;
  std::string line = Printable(activity);
  if (total > 0) {
    const auto filled = static_cast<size_t>(kBarWidth * std::min(done, total) / total);
    absl::StrAppendFormat(&line, " [%-*s] %3d%%", kBarWidth, std::string(filled, '#'),
                          100 * done / total);
  }
  absl::FPrintF(stderr, "\r%s\x1b[K\r", line);
  line_is_drawn = true;
}

}  // namespace

ProgressCallback MakeProgressLine() {
  return ErrorsGoToTerminal() ? ProgressCallback(Draw) : nullptr;
}

void ClearProgressLine() {
  if (std::exchange(line_is_drawn, false)) std::fputs("\r\x1b[K", stderr);
}

absl::Status PrintResult(std::string_view text) {
  ClearProgressLine();
  const std::string escaped = Printable(text, /*keep_newlines=*/true);
  std::fwrite(escaped.data(), 1, escaped.size(), stdout);
  return std::fflush(stdout) == 0 && !std::ferror(stdout) ? absl::OkStatus()
                                                          : IoError("can't write to stdout");
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  ClearProgressLine();
  for (const std::string& warning : warnings) Log(LogLevel::kWarning, warning);
}

}  // namespace onnxmill::internal
