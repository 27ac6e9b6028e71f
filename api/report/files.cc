#include "api/report/files.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "api/report/render.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kHeadBytes = 16 << 10;

struct Format {
  std::string_view ending;
  absl::FunctionRef<std::string()> render;
};

absl::Status Write(const std::vector<std::string>& paths, std::initializer_list<Format> formats) {
  absl::Status status;
  for (const std::string& path : paths) {
    const auto* const format = std::ranges::find_if(
        formats, [&](const Format& it) { return absl::EndsWithIgnoreCase(path, it.ending); });
    if (format == formats.end()) return UsageError(path, ": no such report has that ending");
    status.Update(WriteSmallFile(path, format->render()));
  }
  return status;
}

}  // namespace

absl::Status WriteReports(const Report& report, const std::vector<std::string>& paths) {
  const ZooReport zoo{.rows = {RowOf(report)}};
  return Write(paths, {{".json", [&] { return ReportToJson(report).ToString(); }},
                       {".md", [&] { return ReportToMarkdown(report); }},
                       {".html", [&] { return ZooToHtml(zoo, &report); }},
                       {".xml", [&] { return ZooToJUnit(zoo); }}});
}

absl::Status WriteReports(const std::vector<Report>& reports,
                          const std::vector<std::string>& paths) {
  ZooReport zoo;
  std::string markdown;
  for (const Report& report : reports) {
    zoo.rows.push_back(RowOf(report));
    absl::StrAppend(&markdown, markdown.empty() ? "" : "\n", ReportToMarkdown(report));
  }
  return Write(paths, {{".json", [&] { return ArrayOf(reports, ReportToJson).ToString(); }},
                       {".md", [&] { return markdown; }},
                       {".html", [&] { return ZooToHtml(zoo); }},
                       {".xml", [&] { return ZooToJUnit(zoo); }}});
}

bool IsReportOfModels(const std::string& path) {
  const auto file = RealFileSystem().Open(path);
  std::string head(std::min(FindFile(path).value_or(FileInfo()).size, kHeadBytes), '\0');
  if (!file.ok() || !(*file)->ReadAt(0, std::ssize(head), head.data()).ok()) return false;
  constexpr std::string_view kMarks[] = {"\n    \"dry_run\": ", "\n\n|  | before | after |\n",
                                         "<title>onnxmill report</title>",
                                         "<testsuite name=\"onnxmill.zoo\""};
  // Where no model was finished, the JSON is an empty list and the Markdown is empty.
  return head.empty() || head == "[]\n" ||
         std::ranges::any_of(kMarks, [&](auto mark) { return absl::StrContains(head, mark); });
}

absl::Status WriteReports(const ZooReport& zoo, const std::vector<std::string>& paths) {
  return Write(paths, {{".json", [&] { return ZooToJson(zoo).ToString(); }},
                       {".md", [&] { return ZooToMarkdown(zoo); }},
                       {".html", [&] { return ZooToHtml(zoo); }},
                       {".xml", [&] { return ZooToJUnit(zoo); }}});
}

absl::Status WriteReports(const Verification& verification, const std::vector<std::string>& paths) {
  return Write(paths, {{".json", [&] { return VerificationToJson(verification).ToString(); }},
                       {".md", [&] { return VerificationToMarkdown(verification); }}});
}

}  // namespace onnxmill::internal
