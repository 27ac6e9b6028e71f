// A report for people: on a terminal, and as Markdown.

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/reports/render.h"
#include "api/reports/table.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {

Table OperatorTable(const Report& report) {
  std::map<std::string, std::array<int64_t, 2>> counts;
  for (const auto& [name, count] : report.before.operators) counts[name][0] = count;
  for (const auto& [name, count] : report.after.operators) counts[name][1] = count;
  Table table{"lrr", {{"", "before", "after"}}};
  const auto add = [&](const std::string& label, int64_t before, int64_t after) {
    table.rows.push_back({label, absl::StrCat(before), absl::StrCat(after)});
  };
  for (const auto& [name, count] : counts) add(name, count[0], count[1]);
  add("all nodes", report.before.nodes, report.after.nodes);
  add("opset", report.before.opset, report.after.opset);
  table.rows.push_back(
      {"size", FormatByteSize(report.before.bytes), FormatByteSize(report.after.bytes)});
  const auto time = [](std::optional<double> it) { return it ? FormatSeconds(*it) : "?"; };
  if (report.latency_before || report.latency_after)
    table.rows.push_back({"latency", time(report.latency_before), time(report.latency_after)});
  return table;
}

std::vector<std::string> ClosingLines(const Report& report, bool lists_notes) {
  std::vector<std::string> lines;
  std::map<std::string, int64_t> details;
  for (const Note& note : report.notes) {
    if (note.audience == Note::Audience::kSummary) {
      lines.push_back(note.subject.empty() ? note.text
                                           : absl::StrCat(note.subject, ": ", note.text));
    } else {
      ++details[note.topic];
    }
  }
  for (const auto& [topic, count] : details)
    lines.push_back(absl::StrCat(topic, ": ", count, lists_notes ? "" : " (--report lists them)"));
  if (const auto& runtime = report.least_runtime) {
    lines.push_back(absl::StrCat("needs ", runtime->name, " ", runtime->version, " or later, ",
                                 runtime->reason));
  }
  if (!report.saved.steps.empty()) {
    const auto append = [](std::string* out, SaveStep step) { out->append(StepName(step)); };
    lines.push_back("saved with: " + absl::StrJoin(report.saved.steps, ", ", append));
  }
  for (const Blame& blame : report.rolled_back) lines.push_back("rolled back: " + blame.pass);
  if (!report.error.empty()) lines.push_back("failed: " + report.error);
  const char* verb = report.cached ? "up to date: " : report.dry_run ? "would write " : "wrote ";
  for (const SavedFile& file : report.saved.files)
    lines.push_back(absl::StrCat(verb, file.path, " (", file.size, " bytes)"));
  lines.push_back(absl::StrFormat("time %.2f s, peak memory %s", report.seconds,
                                  FormatByteSize(report.peak_memory)));
  return lines;
}

Table PassTable(const Report& report) {
  Table passes{"lrrrr", {{"pass", "runs", "changes", "declined", "seconds"}}};
  for (const PassStatistics& pass : report.passes) {
    passes.rows.push_back({pass.name, absl::StrCat(pass.runs), absl::StrCat(pass.changes),
                           absl::StrCat(pass.declined_matches),
                           absl::StrFormat("%.3f", pass.seconds)});
  }
  return passes;
}

Table NoteTable(const Report& report) {
  Table notes{"lllr", {{"topic", "subject", "note", ""}}};
  for (const Note& note : report.notes) {
    notes.rows.push_back(
        {note.topic, note.subject, note.text, note.number ? absl::StrCat(*note.number) : ""});
  }
  return notes;
}

std::string ReportToText(const Report& report) {
  std::string text = TableToText(OperatorTable(report)) + "\n";
  if (report.verification) absl::StrAppend(&text, VerificationToText(*report.verification), "\n");
  for (const std::string& line : ClosingLines(report))
    absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

std::string ReportToMarkdown(const Report& report) {
  std::string text = absl::StrCat("# ", EscapeMarkdown(report.input), "\n\n",
                                  TableToMarkdown(OperatorTable(report)), "\n");
  for (const std::string& line : ClosingLines(report, /*lists_notes=*/true))
    absl::StrAppend(&text, "- ", EscapeMarkdown(line), "\n");
  for (const std::string& line : report.warnings)
    absl::StrAppend(&text, "- warning: ", EscapeMarkdown(line), "\n");
  if (report.verification)
    absl::StrAppend(&text, "\n## Verification\n\n", VerificationToMarkdown(*report.verification));
  if (!report.passes.empty())
    absl::StrAppend(&text, "\n## Passes\n\n", TableToMarkdown(PassTable(report)));
  if (!report.notes.empty())
    absl::StrAppend(&text, "\n## Notes\n\n", TableToMarkdown(NoteTable(report)));
  return text;
}

}  // namespace onnxmill::internal
