#include "api/reports/render.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/jobs/folder/folder.h"
#include "api/reports/table.h"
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

std::string FormatError(std::optional<double> error) {
  return error ? absl::StrFormat("%.2g", *error) : "-";
}

// The relative errors of the worst weight and of the worst output.
std::string VariantsToText(const BatchReport& report) {
  Table table{"llrrr", {{"variant", "file", "size", "worst weight's error", "outputs' error"}}};
  std::string notes;
  bool is_verified = false;
  for (size_t i = 0; i < report.models.size(); ++i) {
    const Report& model = report.models[i];
    std::optional<double> of_weights, of_outputs;
    for (const Note& note : model.notes) {
      if (note.topic == "weights quantized") of_weights = std::max(of_weights, note.number);
      if (note.audience == Note::Audience::kSummary && note.topic != "opset")
        absl::StrAppend(&notes, Printable(absl::StrCat(NameOf(model.output), ": ", note.text)),
                        "\n");
    }
    const Verification verification = model.verification.value_or(Verification());
    for (const OutputVerdict& output : verification.outputs)
      of_outputs = std::max(of_outputs.value_or(0), output.difference.relative);
    is_verified |= model.verification.has_value();
    table.rows.push_back({report.variants[i], model.output, FormatByteSize(model.after.bytes),
                          FormatError(of_weights), FormatError(of_outputs)});
  }
  return absl::StrCat(TableToText(table), "\n", notes,
                      is_verified ? "" : "--verify runs them, and measures the outputs' error\n",
                      report.dry_run ? "nothing was written\n" : "");
}

}  // namespace

std::string BatchReportToText(const BatchReport& report) {
  std::string text;
  if (report.variants.empty()) {
    for (const Report& model : report.models)
      absl::StrAppend(&text, Printable(model.input), "\n", ReportToText(model), "\n");
  } else {
    text = VariantsToText(report);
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
  Json models = Json::Array();
  for (size_t i = 0; i < report.models.size(); ++i) {
    Json model = ReportToJson(report.models[i]);
    if (!report.variants.empty()) model.Set("variant", report.variants[i]);
    models.Push(std::move(model));
  }
  return Json::Object()
      .Set("dry_run", report.dry_run)
      .Set("models", std::move(models))
      .Set("files", std::move(files))
      .Set("copied", ArrayOf(report.copied))
      .Set("written", ArrayOf(report.written))
      .Set("failures", ArrayOf(report.failures, std::mem_fn(&absl::Status::message)))
      .Set("warnings", ArrayOf(report.warnings));
}

}  // namespace onnxmill::internal
