#include "toolkit/base/text.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// The length of the printable character that starts `text`, or 0.
size_t PrintableLength(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  const bool is_c1_control = byte(0) == 0xc2 && byte(1) < 0xa0;
  const bool is_overlong =
      (byte(0) == 0xe0 && byte(1) < 0xa0) || (byte(0) == 0xf0 && byte(1) < 0x90);
  const bool is_no_character =
      (byte(0) == 0xed && byte(1) >= 0xa0) || (byte(0) == 0xf4 && byte(1) >= 0x90);
  // U+2028 to U+202E and U+2066 to U+2069 break a line, or turn the rest of it around.
  const bool is_layout_control =
      byte(0) == 0xe2 && ((byte(1) == 0x80 && byte(2) >= 0xa8 && byte(2) <= 0xae) ||
                          (byte(1) == 0x81 && byte(2) >= 0xa6 && byte(2) <= 0xa9));
  return is_c1_control || is_overlong || is_no_character || is_layout_control ? 0 : length;
}

}  // namespace

absl::StatusOr<int64_t> ParseByteSize(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"", 1},       {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
      {"TB", 1e12},  {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
      {"K", 0x1p10}, {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40}};
  const std::string_view trimmed = absl::StripAsciiWhitespace(text);
  const std::string_view digits = trimmed.substr(0, trimmed.find_first_not_of("0123456789."));
  const std::string_view unit = absl::StripAsciiWhitespace(trimmed.substr(digits.size()));
  if (double number = 0; absl::SimpleAtod(digits, &number)) {
    for (const auto& [name, factor] : kUnits) {
      if (absl::EqualsIgnoreCase(unit, name) && number * factor < 0x1p62) {
        return std::llround(number * factor);
      }
    }
  }
  return UsageError("'", text, "' is not a size; write it like 512KiB, 2GB or 1000000");
}

std::string FormatByteSize(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr const char* kUnits[] = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  int unit = 0;
  for (; amount >= 1024 && unit < 3; ++unit) amount /= 1024;
  return absl::StrFormat("%.1f %s", amount, kUnits[unit]);
}

std::string Printable(std::string_view text, bool keep_newlines) {
  std::string result;
  while (!text.empty()) {
    const size_t length = keep_newlines && text[0] == '\n' ? 1 : PrintableLength(text);
    if (length == 0) absl::StrAppendFormat(&result, "\\x%02x", static_cast<unsigned char>(text[0]));
    result.append(text.substr(0, length));
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

bool Mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return absl::StrContainsIgnoreCase(name, word); });
}

}  // namespace onnxmill::internal
