// The HTML page of a zoo, or of one model.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/reports/html.h"
#include "api/reports/render.h"
#include "api/reports/zoo_report.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

// On a logarithmic scale from 1e-9.
Bar ErrorBar(double error) {
  return {std::clamp(std::log10(error) + 9, 0.0, 12.0), absl::StrFormat("%.1e", error)};
}

BarPair ErrorPair(const std::string& label, double error, double tolerance) {
  return {label, ErrorBar(tolerance), ErrorBar(error), error / (tolerance + 1e-30),
          error > tolerance};
}

std::string Charts(const ZooReport& zoo, const Report* detail) {
  std::vector<BarPair> sizes, operators, errors, weights;
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const ZooRow& row : zoo.rows) {
    if (row.relative_error && !detail)
      errors.push_back(ErrorPair(row.name, *row.relative_error, row.tolerance));
    if (!row.has_result()) continue;
    const Bar before = SizeBar(row.before.bytes);
    sizes.push_back({row.name, before, SizeBar(row.after.bytes), before.length});
    for (const auto& [name, count] : row.before.operators) counts[name].first += count;
    for (const auto& [name, count] : row.after.operators) counts[name].second += count;
  }
  // What a job has brought in counts most, though one fused node stands for dozens.
  for (const auto& [name, count] : counts) {
    operators.push_back({name, CountBar(count.first), CountBar(count.second),
                         static_cast<double>(std::max(count.first, count.second)) +
                             (count.first == 0 && count.second > 1 ? 1e9 : 0)});
  }
  for (const Note& note : detail ? detail->notes : std::vector<Note>()) {
    if (note.topic == "weights quantized" && note.number)
      weights.push_back(
          {note.subject, {}, {*note.number, absl::StrFormat("%.2g", *note.number)}, *note.number});
  }
  if (detail && detail->verification) {
    for (const auto& [name, verdict, difference, rows] : detail->verification->outputs) {
      if (difference.compared > 0)
        errors.push_back(ErrorPair(name, difference.relative, detail->verification->tolerance));
    }
  }
  return absl::StrCat("<div class=charts>\n", Chart("Size", "before", "after", std::move(sizes)),
                      Chart("Operators", "before", "after", std::move(operators)),
                      Chart("Relative error", "tolerance", "error, log scale", std::move(errors)),
                      Chart("Errors of the weights", "", "relative error", std::move(weights)),
                      "</div>\n");
}

std::string Models(const ZooReport& zoo) {
  const std::vector<std::vector<Cell>> cells = ZooCells(zoo);
  const std::string alignment = "ll" + std::string(cells[0].size() - 2, 'r');
  std::string rows = RowToHtml(cells[0], alignment, true, false);
  std::string remarks;
  for (size_t i = 0; i < zoo.rows.size(); ++i) {
    const ZooRow& row = zoo.rows[i];
    rows += RowToHtml(cells[i + 1], alignment, false, !row.failures.empty());
    for (const std::string& remark : Remarks(row)) {
      absl::StrAppend(&remarks, row.failures.empty() ? "<li>" : "<li class=failed>", "<b>",
                      EscapeMarkup(row.name), "</b>: ", EscapeMarkup(remark), "</li>\n");
    }
  }
  return absl::StrCat(TableSection("Models", rows), "<ul>", remarks, "</ul>\n");
}

std::string Details(const Report& report) {
  std::string html =
      ListToHtml(ClosingLines(report, /*lists_notes=*/true)) + ListToHtml(report.warnings);
  if (report.verification) {
    absl::StrAppend(&html, TableToHtml("Verification", OutputTable(*report.verification)),
                    ListToHtml(ClosingLines(*report.verification)));
  }
  return absl::StrCat(html, TableToHtml("All operators", OperatorTable(report)),
                      TableToHtml("Passes", PassTable(report)),
                      TableToHtml("Notes", NoteTable(report)));
}

}  // namespace

std::string ZooToHtml(const ZooReport& zoo, const Report* detail) {
  return HtmlPage(detail ? detail->input : Headline(zoo),
                  absl::StrCat(Charts(zoo, detail), Models(zoo), detail ? Details(*detail) : ""));
}

}  // namespace onnxmill::internal
