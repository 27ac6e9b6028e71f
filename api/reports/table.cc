#include "api/reports/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

// In characters, not bytes.
size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string TableToText(const Table& table) {
  std::vector<size_t> widths(table.alignment.size());
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], Width(Printable(row[i])));
  }
  std::string text;
  for (const auto& row : table.rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      const std::string padding(widths[i] - Width(cell), ' ');
      absl::StrAppend(&line, table.alignment[i] == 'r' ? padding + cell : cell + padding, "  ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string EscapeMarkdown(const std::string& text) {
  std::string escaped;
  for (const char letter : Printable(text)) {
    if (std::string_view("\\`*_[]<>|&~#!$").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string TableToMarkdown(const Table& table) {
  std::string text;
  for (const auto& row : table.rows) {
    for (const std::string& cell : row) absl::StrAppend(&text, "| ", EscapeMarkdown(cell), " ");
    text += "|\n";
    if (&row != &table.rows.front()) continue;
    for (const char alignment : table.alignment) text += alignment == 'r' ? "|--:" : "|---";
    text += "|\n";
  }
  return text;
}

}  // namespace onnxmill::internal
