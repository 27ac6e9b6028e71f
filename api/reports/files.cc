#include "api/reports/files.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "api/reports/render.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kHeadBytes = 16 << 10;
// What tells a report on several models from a user's own file. Programs read the JSON and the XML,
// so their names are fixed. The formats for people carry a mark, which leaves their wording free.
constexpr std::string_view kJsonKey = "\n    \"dry_run\": ";
constexpr std::string_view kJUnitSuite = "<testsuite name=\"onnxmill.zoo\"";
constexpr std::string_view kMark = "<!-- onnxmill report -->\n";
// Those two formats, as they were written before they had the mark.
constexpr std::string_view kUnmarkedMarkdown = "\n\n|  | before | after |\n";
constexpr std::string_view kUnmarkedHtml = "<title>onnxmill report</title>";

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
                       {".md", [&] { return absl::StrCat(kMark, markdown); }},
                       {".html", [&] { return absl::StrCat(kMark, ZooToHtml(zoo)); }},
                       {".xml", [&] { return ZooToJUnit(zoo); }}});
}

bool IsReportOfModels(const std::string& path) {
  const auto file = RealFileSystem().Open(path);
  std::string head(std::min(FindFile(path).value_or(FileInfo()).size, kHeadBytes), '\0');
  if (!file.ok() || !(*file)->ReadAt(0, std::ssize(head), head.data()).ok()) return false;
  constexpr std::string_view kSigns[] = {kJsonKey, kJUnitSuite, kMark, kUnmarkedMarkdown,
                                         kUnmarkedHtml};
  // Where no model was finished, the JSON is an empty list and unmarked Markdown is empty.
  return head.empty() || head == "[]\n" ||
         std::ranges::any_of(kSigns, [&](auto sign) { return absl::StrContains(head, sign); });
}

absl::Status WriteReports(const ZooReport& zoo, const std::vector<std::string>& paths) {
  return Write(paths, {{".json", [&] { return ZooToJson(zoo).ToString(); }},
                       {".md", [&] { return ZooToMarkdown(zoo); }},
                       {".html", [&] { return ZooToHtml(zoo); }},
                       {".xml", [&] { return ZooToJUnit(zoo); }}});
}

absl::Status WriteReports(const Rendering& rendering, const std::vector<std::string>& paths) {
  return Write(paths, {{".json", [&] { return rendering.json; }},
                       {".html", [&] { return rendering.html; }}});
}

absl::Status WriteReports(const Verification& verification, const std::vector<std::string>& paths) {
  return Write(paths, {{".json", [&] { return VerificationToJson(verification).ToString(); }},
                       {".md", [&] { return VerificationToMarkdown(verification); }}});
}

}  // namespace onnxmill::internal
