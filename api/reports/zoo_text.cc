// A zoo's report on a terminal, as Markdown and as JUnit XML.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/reports/zoo_report.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

Cell Counted(bool is_known, int64_t count) {
  return is_known ? Cell{absl::StrCat(count), count} : Cell{"-"};
}

Cell Bytes(int64_t bytes) { return bytes > 0 ? Cell{FormatByteSize(bytes), bytes} : Cell{"-"}; }

Cell Milliseconds(std::optional<double> seconds) {
  return {seconds ? absl::StrFormat("%.2f ms", *seconds * 1e3) : "-", seconds};
}

std::string StatusText(const ZooRow& row) {
  const bool has_regressed = row.has_result() && !row.failures.empty();
  const bool is_known = !row.has_result() && row.failures.empty();
  return absl::StrCat(has_regressed ? "regressed" : RowStatusName(row.status),
                      is_known ? " (known)" : "");
}

std::vector<Cell> CellsOf(const ZooRow& row) {
  int64_t fused = 0;
  for (const auto& [name, count] : row.fused()) fused += count;
  const bool is_loaded = row.before.bytes > 0;
  return {
      {row.name},
      {StatusText(row)},
      Counted(is_loaded, row.before.nodes),
      Counted(row.has_result(), row.after.nodes),
      Counted(row.has_result(), fused),
      Bytes(row.before.bytes),
      Bytes(row.after.bytes),
      {row.relative_error ? absl::StrFormat("%.1e", *row.relative_error) : "-", row.relative_error},
      {row.cached ? "cached" : absl::StrFormat("%.2f s", row.seconds), row.seconds},
      Bytes(row.peak_memory)};
}

Table TableOf(const ZooReport& zoo) {
  Table table;
  for (const std::vector<Cell>& cells : ZooCells(zoo)) {
    table.alignment = "ll" + std::string(cells.size() - 2, 'r');
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const Cell& cell : cells) row.push_back(cell.text);
  }
  return table;
}

std::string TestCase(const ZooRow& row) {
  std::string xml =
      absl::StrFormat("    <testcase classname=\"onnxmill.zoo\" name=\"%s\" time=\"%.3f\">\n",
                      EscapeMarkup(row.name), row.seconds);
  const std::string remarks = EscapeMarkup(absl::StrJoin(Remarks(row), "; "));
  if (!row.failures.empty()) {
    absl::StrAppend(&xml, "      <failure type=\"", StatusText(row), "\" message=\"", remarks,
                    "\"/>\n");
  } else if (!row.has_result()) {
    absl::StrAppend(&xml, "      <skipped message=\"", StatusText(row), ": ", remarks, "\"/>\n");
  }
  return xml + "    </testcase>\n";
}

}  // namespace

std::vector<std::vector<Cell>> ZooCells(const ZooReport& zoo) {
  std::vector<std::vector<Cell>> rows = {{{"model"},
                                          {"status"},
                                          {"nodes"},
                                          {"after"},
                                          {"fused"},
                                          {"size"},
                                          {"after"},
                                          {"error"},
                                          {"time"},
                                          {"memory"}}};
  const bool has_latency = std::ranges::any_of(
      zoo.rows, [](const ZooRow& row) { return row.latency_after.has_value(); });
  if (has_latency) rows[0].insert(rows[0].end(), {{"latency"}, {"after"}});
  for (const ZooRow& row : zoo.rows) {
    std::vector<Cell>& cells = rows.emplace_back(CellsOf(row));
    if (has_latency)
      cells.insert(cells.end(),
                   {Milliseconds(row.latency_before), Milliseconds(row.latency_after)});
  }
  return rows;
}

std::vector<std::string> Remarks(const ZooRow& row) {
  std::vector<std::string> remarks = row.failures;
  if (remarks.empty() && !row.message.empty()) remarks.push_back(row.message);
  if (!row.rolled_back.empty())
    remarks.push_back("rolled back: " + absl::StrJoin(row.rolled_back, ", "));
  return remarks;
}

std::string Headline(const ZooReport& zoo) {
  std::map<std::string, int64_t> counts;
  for (const ZooRow& row : zoo.rows) ++counts[StatusText(row)];
  std::string line = absl::StrCat(zoo.rows.size(), zoo.rows.size() == 1 ? " model" : " models");
  if (zoo.shard_count > 1)
    absl::StrAppend(&line, " in shard ", zoo.shard_index + 1, "/", zoo.shard_count);
  const char* separator = ": ";
  for (const auto& [status, count] : counts)
    absl::StrAppend(&line, std::exchange(separator, ", "), count, " ", status);
  return line;
}

std::string ZooToText(const ZooReport& zoo) {
  std::string text = TableToText(TableOf(zoo)) + "\n";
  for (const ZooRow& row : zoo.rows) {
    for (const std::string& remark : Remarks(row))
      absl::StrAppend(&text, Printable(row.name), ": ", Printable(remark), "\n");
  }
  return absl::StrCat(text, Headline(zoo), "\n");
}

std::string ZooToMarkdown(const ZooReport& zoo) {
  std::string text = absl::StrCat("# ", Headline(zoo), "\n\n", TableToMarkdown(TableOf(zoo)), "\n");
  for (const ZooRow& row : zoo.rows) {
    for (const std::string& remark : Remarks(row))
      absl::StrAppend(&text, "- ", EscapeMarkdown(row.name), ": ", EscapeMarkdown(remark), "\n");
  }
  return text;
}

std::string ZooToJUnit(const ZooReport& zoo) {
  std::string cases;
  double seconds = 0;
  int64_t skipped = 0;
  for (const ZooRow& row : zoo.rows) {
    cases += TestCase(row);
    seconds += row.seconds;
    skipped += !row.has_result() && row.failures.empty();
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"onnxmill.zoo\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" "
      "time=\"%.3f\">\n%s  </testsuite>\n</testsuites>\n",
      zoo.rows.size(), zoo.failure_count(), skipped, seconds, cases);
}

}  // namespace onnxmill::internal
