#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "api/reports/json.h"
#include "api/reports/report.h"
#include "api/reports/table.h"

namespace onnxmill::internal {

// The before/after table for a terminal. Warnings are left to the caller, since they go to stderr.
std::string ReportToText(const Report& report);
std::string ReportToMarkdown(const Report& report);
Json ReportToJson(const Report& report);
// What is missing gets its default. JSON does not tell the audience of a note.
Report ReportFromJson(const Json& json);

Json FilesToJson(const std::vector<SavedFile>& files);
Json SummaryToJson(const ModelSummary& summary);
ModelSummary SummaryFromJson(const Json& json);
Json CountsToJson(const std::map<std::string, int64_t>& counts);
std::map<std::string, int64_t> CountsFromJson(const Json& json);

// "match", "mismatch" or "inconclusive".
std::string_view VerdictName(Verdict verdict);
std::string VerificationToText(const Verification& verification);
std::string VerificationToMarkdown(const Verification& verification);
Json VerificationToJson(const Verification& verification);
Verification VerificationFromJson(const Json& json);

// The parts that the formats for people share.
Table OperatorTable(const Report& report);
Table PassTable(const Report& report);
Table NoteTable(const Report& report);
Table OutputTable(const Verification& verification);
// `lists_notes` is for a format that goes on to list each note.
std::vector<std::string> ClosingLines(const Report& report, bool lists_notes = false);
std::vector<std::string> ClosingLines(const Verification& verification);

}  // namespace onnxmill::internal
