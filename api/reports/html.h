#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "api/reports/table.h"

// The parts of our HTML pages. A page is one file and reads without scripts; its one script sorts
// tables. Titles are markup, and all other text is escaped.
namespace onnxmill::internal {

std::string HtmlPage(const std::string& heading, std::string_view body);

struct Bar {
  double length;  // In any unit.
  std::string text;
};

struct BarPair {
  std::string label;
  Bar first;
  Bar second;
  double rank;  // The highest are shown.
  bool is_bad = false;
};

Bar SizeBar(int64_t bytes);
Bar CountBar(int64_t count);
// `first` and `second` name the two bars of each pair. Without `first`, only the second is drawn.
// Charts lie side by side within <div class=charts>.
std::string Chart(std::string_view title, std::string_view first, std::string_view second,
                  std::vector<BarPair> pairs);

// Empty for a table without rows.
std::string TableToHtml(std::string_view title, const Table& table);
// The same in two steps, for cells that sort by a number of their own.
std::string RowToHtml(const std::vector<Cell>& cells, std::string_view alignment, bool is_heading,
                      bool has_failed);
std::string TableSection(std::string_view title, std::string_view rows);

std::string ListToHtml(const std::vector<std::string>& lines);

}  // namespace onnxmill::internal
