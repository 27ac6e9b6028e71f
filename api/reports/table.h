#pragma once

#include <string>
#include <vector>

namespace onnxmill::internal {

struct Table {
  // One letter per column: 'l' or 'r' for its alignment.
  std::string alignment;
  // The first row is the heading.
  std::vector<std::vector<std::string>> rows;
};

// Both keep whatever the cells hold as plain text.
std::string TableToText(const Table& table);
std::string TableToMarkdown(const Table& table);

std::string EscapeMarkdown(const std::string& text);

}  // namespace onnxmill::internal
