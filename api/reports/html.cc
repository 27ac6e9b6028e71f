#include "api/reports/html.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kBarsPerChart = 10;

constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>onnxmill report</title>
<style>
:root { color-scheme: light dark; --before: #9aa5b1; --after: #2f7ed8; --bad: #d6453d; --line: #8884 }
body { font: 14px/1.4 system-ui, sans-serif; max-width: 1200px; margin: 20px auto; padding: 0 20px }
h1 { font-size: 20px; margin: 0 0 12px } h2 { font-size: 15px; margin: 18px 0 2px }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)); gap: 0 32px }
.chart { display: grid; grid-template-columns: fit-content(45%) 1fr; gap: 5px 8px; align-items: center; font-size: 12px }
.chart > span { overflow-wrap: anywhere; line-height: 12px }
.bar, .legend { display: flex; align-items: center; gap: 4px; font-size: 10px; line-height: 11px; white-space: nowrap }
.bar i, .legend i { height: 9px; min-width: 1px; flex: none; background: var(--before) }
.legend { margin-bottom: 8px; font-size: 12px } .legend i { width: 9px } .legend i + i, .legend span { margin-right: 8px }
i.after { background: var(--after) } i.bad { background: var(--bad) }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; border-bottom: 1px solid var(--line); text-align: left; overflow-wrap: break-word }
.r { text-align: right; white-space: nowrap }
th button { all: unset; cursor: pointer } th button:focus-visible { outline: auto }
th[aria-sort=ascending]::after { content: " \25b2" } th[aria-sort=descending]::after { content: " \25bc" }
tr.failed td:nth-child(2), li.failed b { color: var(--bad); font-weight: 600 }
ul { margin: 4px 0; padding-left: 20px; overflow-wrap: anywhere }
</style></head><body>
)";

constexpr char kTail[] = R"(<script>
for (const heading of document.querySelectorAll("th")) heading.onclick = () => {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const cell = row => row.cells[heading.cellIndex];
  const number = row => parseFloat(cell(row).dataset.number ?? cell(row).textContent);
  const order = heading.classList.contains("r")
    ? (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0
    : (a, b) => sign * cell(a).textContent.localeCompare(cell(b).textContent);
  for (const row of [...body.rows].sort(order)) body.append(row);
};
</script></body></html>
)";

}  // namespace

std::string Chart(std::string_view title, std::string_view first, std::string_view second,
                  std::vector<BarPair> pairs) {
  if (pairs.empty()) return "";
  std::ranges::stable_sort(pairs, std::greater(), &BarPair::rank);
  std::string heading(title);
  if (pairs.size() > kBarsPerChart) {
    absl::StrAppend(&heading, " (top ", kBarsPerChart, " of ", pairs.size(), ")");
    pairs.resize(kBarsPerChart);
  }
  double longest = 1e-9;
  for (const BarPair& pair : pairs)
    longest = std::max({longest, pair.first.length, pair.second.length});
  const auto draw = [&](const Bar& bar, std::string_view style) {
    return absl::StrFormat("<div class=bar><i class=%s style=\"width:%.1f%%\"></i>%s</div>", style,
                           72 * bar.length / longest, bar.text);
  };
  std::string html = absl::StrCat("<section><h2>", heading, "</h2><div class=legend>");
  if (!first.empty()) absl::StrAppend(&html, "<i></i><span>", EscapeMarkup(first), "</span>");
  absl::StrAppend(&html, "<i class=after></i>", EscapeMarkup(second), "</div><div class=chart>\n");
  for (const BarPair& pair : pairs) {
    const std::string label = EscapeMarkup(pair.label);
    absl::StrAppend(&html, "<span title=\"", label, "\">", label, "</span><div>",
                    first.empty() ? "" : draw(pair.first, "before"),
                    draw(pair.second, pair.is_bad ? "bad" : "after"), "</div>\n");
  }
  return html + "</div></section>\n";
}

Bar SizeBar(int64_t bytes) { return {static_cast<double>(bytes), FormatByteSize(bytes)}; }
Bar CountBar(int64_t count) { return {static_cast<double>(count), absl::StrCat(count)}; }

std::string RowToHtml(const std::vector<Cell>& cells, std::string_view alignment, bool is_heading,
                      bool has_failed) {
  std::string html = has_failed ? "<tr class=failed>" : "<tr>";
  for (size_t i = 0; i < cells.size(); ++i) {
    absl::StrAppend(&html, is_heading ? "<th" : "<td", alignment[i] == 'r' ? " class=r" : "");
    if (cells[i].number) absl::StrAppendFormat(&html, " data-number=\"%.15g\"", *cells[i].number);
    absl::StrAppend(&html, is_heading ? "><button>" : ">", EscapeMarkup(cells[i].text),
                    is_heading ? "</button></th>" : "</td>");
  }
  return html + (is_heading ? "</tr></thead><tbody>\n" : "</tr>\n");
}

std::string TableSection(std::string_view title, std::string_view rows) {
  return absl::StrCat("<h2>", title, "</h2><div class=scroll><table><thead>", rows,
                      "</tbody></table></div>\n");
}

std::string TableToHtml(std::string_view title, const Table& table) {
  std::string rows;
  for (const std::vector<std::string>& row : table.rows) {
    std::vector<Cell> cells(row.size());
    for (size_t i = 0; i < row.size(); ++i) cells[i].text = row[i];
    rows += RowToHtml(cells, table.alignment, rows.empty(), false);
  }
  return table.rows.size() > 1 ? TableSection(title, rows) : "";
}

std::string ListToHtml(const std::vector<std::string>& lines) {
  std::string html = "<ul>";
  for (const std::string& line : lines)
    absl::StrAppend(&html, "<li>", EscapeMarkup(line), "</li>\n");
  return html + "</ul>\n";
}

std::string HtmlPage(const std::string& heading, std::string_view body) {
  return absl::StrCat(kHead, "<h1>", EscapeMarkup(heading), "</h1>\n", body, kTail);
}

}  // namespace onnxmill::internal
