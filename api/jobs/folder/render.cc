#include "api/reports/render.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "api/jobs/folder/folder.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

// Each once, though several models share it.
std::map<std::string, int64_t> SavedFiles(const BatchReport& report) {
  std::map<std::string, int64_t> sizes;
  for (const Report& model : report.models) {
    for (const SavedFile& file : model.saved.files) sizes[file.path] = file.size;
  }
  return sizes;
}

}  // namespace

std::string BatchReportToText(const BatchReport& report) {
  std::string text;
  for (const Report& model : report.models) {
    absl::StrAppend(&text, Printable(model.input), "\n", ReportToText(model), "\n");
  }
  for (const std::string& path : report.copied) {
    absl::StrAppend(&text, report.dry_run ? "would copy to " : "copied to ", Printable(path), "\n");
  }
  for (const std::string& path : report.written)
    absl::StrAppend(&text, "wrote ", Printable(path), "\n");
  int64_t bytes = 0;
  for (const auto& [path, size] : SavedFiles(report)) bytes += size;
  const size_t count = report.models.size();
  return absl::StrCat(text, count, count == 1 ? " model, " : " models, ", FormatByteSize(bytes),
                      " in all\n");
}

Json BatchReportToJson(const BatchReport& report) {
  Json files = Json::Array();
  for (const auto& [path, size] : SavedFiles(report)) {
    files.Push(Json::Object().Set("path", path).Set("bytes", size));
  }
  return Json::Object()
      .Set("dry_run", report.dry_run)
      .Set("models", ArrayOf(report.models, ReportToJson))
      .Set("files", std::move(files))
      .Set("copied", ArrayOf(report.copied))
      .Set("written", ArrayOf(report.written))
      .Set("failures", ArrayOf(report.failures, std::mem_fn(&absl::Status::message)))
      .Set("warnings", ArrayOf(report.warnings));
}

}  // namespace onnxmill::internal
