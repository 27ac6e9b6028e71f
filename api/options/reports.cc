#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

FlagTable::Setter ReportSetter(std::vector<std::string_view> endings) {
  return [endings = std::move(endings)](Options& o, std::string_view path) {
    const auto fits = [&](std::string_view ending) {
      return absl::EndsWithIgnoreCase(path, ending);
    };
    if (std::ranges::none_of(endings, fits))
      return UsageError("'", path, "' ends in none of ", absl::StrJoin(endings, ", "));
    o.reports.emplace_back(path);
    return absl::OkStatus();
  };
}

}  // namespace

void AddReportFlags(FlagTable& table) {
  table.StartGroup("Verification", {"verify"});
  table.Add("report", "FILE", "Write a report: .json or .md", ReportSetter({".json", ".md"}))
      .repeatable = true;
  table.StartGroup("Reports", {"diff", "profile"});
  table.Add("report", "FILE", "Write a report: .json or .html", ReportSetter({".json", ".html"}))
      .repeatable = true;
  table.StartGroup("Reports and cache");
  table
      .Add("report", "FILE", "Write a report: .json, .md, .html or .xml (JUnit)",
           ReportSetter({".json", ".md", ".html", ".xml"}))
      .repeatable = true;
  table
      .Add("cache-dir", "DIR", "Skip a model whose contents, options and onnxmill are unchanged",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.cache_dir);
           })
      .from_environment = true;
}

}  // namespace onnxmill::internal
