#include "api/reports/render.h"

namespace onnxmill::internal {
namespace {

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

Json BlameToJson(const Blame& blame) {
  const auto optional = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::Object()
      .Set("pass", optional(blame.pass))
      .Set("tensor", optional(blame.tensor))
      .Set("reason", blame.reason)
      .Set("reproducer", optional(blame.reproducer));
}

Json RuntimeToJson(const std::optional<LeastRuntime>& runtime) {
  if (!runtime) return {};
  return Json::Object()
      .Set("name", runtime->name)
      .Set("version", runtime->version)
      .Set("reason", runtime->reason);
}

std::string Text(const Json& json) { return json.string().value_or(""); }
int64_t Count(const Json& json) { return json.integer().value_or(0); }

SaveResult SavedFromJson(const Json& json) {
  SaveResult saved;
  for (const Json& file : json["files"].items())
    saved.files.push_back({.path = Text(file["path"]), .size = Count(file["bytes"])});
  for (const std::string& name : StringsOf(json["save_steps"])) {
    for (int step = 0; step <= static_cast<int>(SaveStep::kStripMetadata); ++step) {
      if (StepName(SaveStep{step}) == name) saved.steps.push_back(SaveStep{step});
    }
  }
  return saved;
}

}  // namespace

Json FilesToJson(const std::vector<SavedFile>& files) { return ArrayOf(files, FileToJson); }

Json CountsToJson(const std::map<std::string, int64_t>& counts) {
  Json json = Json::Object();
  for (const auto& [name, count] : counts) json.Set(name, count);
  return json;
}

std::map<std::string, int64_t> CountsFromJson(const Json& json) {
  std::map<std::string, int64_t> counts;
  for (const auto& [name, count] : json.members()) counts[name] = Count(count);
  return counts;
}

Json SummaryToJson(const ModelSummary& summary) {
  return Json::Object()
      .Set("nodes", summary.nodes)
      .Set("bytes", summary.bytes)
      .Set("opset", summary.opset)
      .Set("operators", CountsToJson(summary.operators));
}

ModelSummary SummaryFromJson(const Json& json) {
  return {.nodes = Count(json["nodes"]),
          .operators = CountsFromJson(json["operators"]),
          .opset = Count(json["opset"]),
          .bytes = Count(json["bytes"])};
}

Json ReportToJson(const Report& report) {
  return Json::Object()
      .Set("input", report.input)
      .Set("output", report.output)
      .Set("dry_run", report.dry_run)
      .Set("before", SummaryToJson(report.before))
      .Set("after", SummaryToJson(report.after))
      .Set("least_runtime", RuntimeToJson(report.least_runtime))
      .Set("files", FilesToJson(report.saved.files))
      .Set("save_steps", ArrayOf(report.saved.steps, StepName))
      .Set("passes", ArrayOf(report.passes, PassToJson))
      .Set("notes", ArrayOf(report.notes, NoteToJson))
      .Set("warnings", ArrayOf(report.warnings))
      .Set("verification", report.verification ? VerificationToJson(*report.verification) : Json())
      .Set("rolled_back", ArrayOf(report.rolled_back, BlameToJson))
      .Set("culprit", report.culprit ? BlameToJson(*report.culprit) : Json())
      .Set("error", report.error.empty() ? Json() : Json(report.error))
      .Set("latency_before_seconds", report.latency_before ? Json(*report.latency_before) : Json())
      .Set("latency_after_seconds", report.latency_after ? Json(*report.latency_after) : Json())
      .Set("cached", report.cached)
      .Set("seconds", report.seconds)
      .Set("peak_memory_bytes", report.peak_memory);
}

Report ReportFromJson(const Json& json) {
  Report report{.input = Text(json["input"]),
                .output = Text(json["output"]),
                .before = SummaryFromJson(json["before"]),
                .after = SummaryFromJson(json["after"]),
                .warnings = StringsOf(json["warnings"]),
                .saved = SavedFromJson(json),
                .latency_before = json["latency_before_seconds"].number(),
                .latency_after = json["latency_after_seconds"].number()};
  if (const Json runtime = json["least_runtime"]; !runtime.is_null()) {
    report.least_runtime = {Text(runtime["name"]), Text(runtime["version"]),
                            Text(runtime["reason"])};
  }
  for (const Json& pass : json["passes"].items()) {
    report.passes.push_back({Text(pass["name"]), Count(pass["runs"]), Count(pass["changes"]),
                             Count(pass["declined"]), pass["seconds"].number().value_or(0)});
  }
  for (const Json& note : json["notes"].items()) {
    report.notes.push_back({.topic = Text(note["topic"]),
                            .subject = Text(note["subject"]),
                            .text = Text(note["text"]),
                            .number = note["number"].number()});
  }
  if (!json["verification"].is_null())
    report.verification = VerificationFromJson(json["verification"]);
  for (const Json& blame : json["rolled_back"].items()) {
    report.rolled_back.push_back({Text(blame["pass"]), Text(blame["tensor"]), Text(blame["reason"]),
                                  Text(blame["reproducer"])});
  }
  return report;
}

}  // namespace onnxmill::internal
