#include "api/report/render.h"

namespace onnxmill {
namespace {

Json SummaryToJson(const ModelSummary& summary) {
  Json operators = Json::Object();
  for (const auto& [name, count] : summary.operators) operators.Set(name, count);
  return Json::Object()
      .Set("nodes", summary.nodes)
      .Set("bytes", summary.bytes)
      .Set("opset", summary.opset)
      .Set("operators", std::move(operators));
}

template <typename Item, typename Convert>
Json ArrayOf(const std::vector<Item>& items, Convert convert) {
  Json array = Json::Array();
  for (const Item& item : items) array.Push(convert(item));
  return array;
}

Json FileToJson(const SavedFile& file) {
  return Json::Object().Set("path", file.path).Set("bytes", file.size);
}

Json PassToJson(const PassStatistics& pass) {
  return Json::Object()
      .Set("name", pass.name)
      .Set("runs", pass.runs)
      .Set("changes", pass.changes)
      .Set("declined", pass.declined_matches)
      .Set("seconds", pass.seconds);
}

Json NoteToJson(const Note& note) {
  return Json::Object()
      .Set("topic", note.topic)
      .Set("subject", note.subject)
      .Set("text", note.text)
      .Set("number", note.number ? Json(*note.number) : Json());
}

}  // namespace

Json ReportToJson(const Report& report) {
  return Json::Object()
      .Set("input", report.input)
      .Set("output", report.output)
      .Set("dry_run", report.dry_run)
      .Set("before", SummaryToJson(report.before))
      .Set("after", SummaryToJson(report.after))
      .Set("files", ArrayOf(report.saved.files, FileToJson))
      .Set("save_steps", ArrayOf(report.saved.steps, StepName))
      .Set("passes", ArrayOf(report.passes, PassToJson))
      .Set("notes", ArrayOf(report.notes, NoteToJson))
      .Set("warnings", ArrayOf(report.warnings, [](const std::string& text) { return text; }))
      .Set("seconds", report.seconds)
      .Set("peak_memory_bytes", report.peak_memory);
}

}  // namespace onnxmill
