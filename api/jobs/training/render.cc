#include "api/reports/render.h"

#include "absl/strings/str_cat.h"
#include "api/jobs/training/artifacts.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {

std::string TrainingReportToText(const TrainingReport& report) {
  const auto row = [](const char* label, size_t tensors, int64_t elements) {
    return std::vector<std::string>{label, absl::StrCat(tensors), absl::StrCat(elements)};
  };
  std::string text = TableToText({"lrr",
                                  {{"parameters", "tensors", "elements"},
                                   row("trained", report.trained.size(), report.trained_elements),
                                   row("frozen", report.frozen.size(), report.frozen_elements)}}) +
                     "\n";
  const Report closing{.dry_run = report.dry_run,
                       .saved = report.saved,
                       .seconds = report.seconds,
                       .peak_memory = report.peak_memory};
  for (const std::string& line : ClosingLines(closing))
    absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

Json TrainingReportToJson(const TrainingReport& report) {
  return Json::Object()
      .Set("dry_run", report.dry_run)
      .Set("trained", ArrayOf(report.trained))
      .Set("frozen", ArrayOf(report.frozen))
      .Set("files", FilesToJson(report.saved.files))
      .Set("warnings", ArrayOf(report.warnings))
      .Set("seconds", report.seconds)
      .Set("peak_memory_bytes", report.peak_memory);
}

}  // namespace onnxmill::internal
