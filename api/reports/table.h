#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxmill::internal {

struct Cell {
  std::string text;
  std::optional<double> number;  // What it sorts by, if not by its text.
};

struct Table {
  // One letter per column: 'l' or 'r' for its alignment.
  std::string alignment;
  // The first row is the heading.
  std::vector<std::vector<std::string>> rows;
};

// Both keep whatever the cells hold as plain text.
std::string TableToText(const Table& table);
std::string TableToMarkdown(const Table& table);
// For a terminal: at most so many rows, and a line that counts the rest.
std::string FirstRowsToText(Table table, size_t most);

// "1.25 ms", "3.1 s".
std::string FormatSeconds(double seconds);

std::string EscapeMarkdown(const std::string& text);
// For XML and HTML, in text and in quoted attributes.
std::string EscapeMarkup(std::string_view text);

}  // namespace onnxmill::internal
