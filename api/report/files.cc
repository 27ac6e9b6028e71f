#include "api/report/files.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "api/report/render.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

struct Format {
  std::string_view ending;
  absl::FunctionRef<std::string()> render;
};

absl::Status Write(const std::vector<std::string>& paths, std::initializer_list<Format> formats) {
  for (const std::string& path : paths) {
    const auto* const format = std::ranges::find_if(
        formats, [&](const Format& it) { return absl::EndsWithIgnoreCase(path, it.ending); });
    if (format == formats.end()) return UsageError(path, ": no such report has that ending");
    MILL_RETURN_IF_ERROR(WriteSmallFile(path, format->render()));
  }
  return absl::OkStatus();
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
