#include "api/reports/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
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

std::string FirstRowsToText(Table table, size_t most) {
  const size_t rows = table.rows.size() - 1;
  if (rows <= most) return TableToText(table);
  table.rows.resize(most + 1);
  return absl::StrCat(TableToText(table), "and ", rows - most,
                      " more, which the JSON and the HTML page list\n");
}

std::string FormatSeconds(double seconds) {
  return seconds < 0.9995 ? absl::StrFormat("%.3g ms", 1e3 * seconds)
                          : absl::StrFormat("%.3g s", seconds);
}

std::string EscapeMarkup(std::string_view text) {
  // XML has no way to write U+FFFE and U+FFFF.
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"'", "&#39;"},
                                               {"\xef\xbf\xbe", "\\ufffe"},
                                               {"\xef\xbf\xbf", "\\uffff"}});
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
