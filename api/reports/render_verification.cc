#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/reports/render.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

Verdict VerdictFromJson(const Json& json) {
  for (const Verdict verdict : {Verdict::kMatch, Verdict::kMismatch}) {
    if (json.string() == VerdictName(verdict)) return verdict;
  }
  return Verdict::kInconclusive;
}

Json OutputToJson(const OutputVerdict& output) {
  const Difference& difference = output.difference;
  const auto measured = [&](double value) {
    return difference.compared > 0 ? Json(value) : Json();
  };
  const auto optional = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  const bool has_part = !difference.part.place.empty();
  return Json::Object()
      .Set("name", output.name)
      .Set("verdict", VerdictName(output.verdict))
      .Set("absolute_error", measured(difference.absolute))
      .Set("relative_error", measured(difference.relative))
      .Set("cosine", measured(difference.cosine))
      .Set("part_error", has_part ? Json(difference.part.relative) : Json())
      .Set("part", has_part ? Json(difference.part.place) : Json())
      .Set("top1_agreement", optional(output.rows.top1_agreement()))
      .Set("kl_divergence", optional(output.rows.kl_divergence()))
      .Set("row_cosine", optional(output.rows.least_cosine))
      .Set("compared", difference.compared)
      .Set("nans", difference.nans)
      .Set("infinities", difference.infinities)
      .Set("flaw", difference.flaw.empty() ? Json() : Json(difference.flaw));
}

OutputVerdict OutputFromJson(const Json& json) {
  return {json["name"].string().value_or(""),
          VerdictFromJson(json["verdict"]),
          {.absolute = json["absolute_error"].number().value_or(0),
           .relative = json["relative_error"].number().value_or(0),
           .cosine = json["cosine"].number().value_or(1),
           .compared = json["compared"].integer().value_or(0),
           .nans = json["nans"].integer().value_or(0),
           .infinities = json["infinities"].integer().value_or(0),
           .flaw = json["flaw"].string().value_or(""),
           .part = {json["part_error"].number().value_or(0), json["part"].string().value_or("")}},
          {.logit_rows = json["top1_agreement"].is_null() ? 0 : 1,
           .agreeing_rows = json["top1_agreement"].number().value_or(0),
           .divergence_sum = json["kl_divergence"].number().value_or(0),
           .least_cosine = json["row_cosine"].number()}};
}

}  // namespace

std::string_view VerdictName(Verdict verdict) {
  constexpr std::string_view kNames[] = {"match", "mismatch", "inconclusive"};
  return kNames[static_cast<int>(verdict)];
}

Table OutputTable(const Verification& verification) {
  Table table{"lrrrrrl", {{"output", "abs. error", "rel. error", "cosine", "NaN", "inf", ""}}};
  for (const auto& [name, verdict, difference, rows] : verification.outputs) {
    std::vector<std::string> row = {
        name,
        absl::StrFormat("%.2e", difference.absolute),
        absl::StrFormat("%.2e", difference.relative),
        absl::StrFormat("%.6f", difference.cosine),
        absl::StrCat(difference.nans),
        absl::StrCat(difference.infinities),
        absl::StrCat(VerdictName(verdict), difference.flaw.empty() ? "" : ": ", difference.flaw)};
    if (difference.compared == 0) row[1] = row[2] = row[3] = "-";
    table.rows.push_back(std::move(row));
  }
  return table;
}

std::vector<std::string> ClosingLines(const Verification& verification) {
  constexpr size_t kListedSamples = 8;
  const std::vector<std::string>& samples = verification.samples;
  std::vector<std::string> lines;
  for (const auto& [name, verdict, difference, rows] : verification.outputs) {
    if (rows.top1_agreement()) {
      lines.push_back(absl::StrFormat("%s: top-1 agreement %.1f%%, KL divergence %.3g", name,
                                      100 * *rows.top1_agreement(), *rows.kl_divergence()));
    }
    if (rows.least_cosine)
      lines.push_back(absl::StrFormat("%s: least cosine of a row %.6f", name, *rows.least_cosine));
  }
  for (size_t i = 0; i < std::min(samples.size(), kListedSamples); ++i)
    lines.push_back("sample: " + samples[i]);
  if (samples.size() > kListedSamples)
    lines.push_back(absl::StrCat("and ", samples.size() - kListedSamples, " more samples"));
  for (const std::string& change : verification.interface_changes)
    lines.push_back("interface: " + change);
  for (const std::string& note : verification.notes) lines.push_back("note: " + note);
  if (verification.loads == true)
    lines.push_back("loads at the default settings of ONNX Runtime " +
                    verification.runtime_version);
  if (const size_t count = verification.models.size();
      count > 0 && verification.verdict == Verdict::kMatch) {
    lines.push_back(absl::StrCat(count, count == 1 ? " model matches" : " models match"));
  } else if (verification.verdict == Verdict::kMatch) {
    lines.push_back(absl::StrFormat("match (%s, tolerance %g)", verification.precision,
                                    verification.tolerance));
  } else {
    const bool is_wrong = verification.verdict == Verdict::kMismatch;
    lines.push_back((is_wrong ? "mismatch: " : "could not be compared: ") + verification.reason);
  }
  return lines;
}

std::string VerificationToText(const Verification& verification) {
  std::string text;
  for (const Verification& model : verification.models)
    absl::StrAppend(&text, Printable(model.path), "\n", VerificationToText(model), "\n");
  if (!verification.outputs.empty()) text = TableToText(OutputTable(verification)) + "\n";
  for (const std::string& line : ClosingLines(verification))
    absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

std::string VerificationToMarkdown(const Verification& verification) {
  std::string text;
  for (const Verification& model : verification.models)
    absl::StrAppend(&text, "## ", EscapeMarkdown(model.path), "\n\n", VerificationToMarkdown(model),
                    "\n");
  if (!verification.outputs.empty()) text = TableToMarkdown(OutputTable(verification)) + "\n";
  for (const std::string& line : ClosingLines(verification))
    absl::StrAppend(&text, "- ", EscapeMarkdown(line), "\n");
  return text;
}

Json VerificationToJson(const Verification& verification) {
  if (!verification.models.empty()) {
    const auto with_path = [](const Verification& model) {
      return VerificationToJson(model).Set("path", model.path);
    };
    return Json::Object()
        .Set("verdict", VerdictName(verification.verdict))
        .Set("reason", verification.reason.empty() ? Json() : Json(verification.reason))
        .Set("models", ArrayOf(verification.models, with_path))
        .Set("notes", ArrayOf(verification.notes));
  }
  return Json::Object()
      .Set("verdict", VerdictName(verification.verdict))
      .Set("reason", verification.reason.empty() ? Json() : Json(verification.reason))
      .Set("precision", verification.precision)
      .Set("tolerance", verification.tolerance)
      .Set("outputs", ArrayOf(verification.outputs, OutputToJson))
      .Set("samples", ArrayOf(verification.samples))
      .Set("interface_changes", ArrayOf(verification.interface_changes))
      .Set("loads", verification.loads ? Json(*verification.loads) : Json())
      .Set("notes", ArrayOf(verification.notes))
      .Set("runtime_version", verification.runtime_version);
}

Verification VerificationFromJson(const Json& json) {
  Verification verification{.verdict = VerdictFromJson(json["verdict"]),
                            .reason = json["reason"].string().value_or(""),
                            .precision = json["precision"].string().value_or(""),
                            .tolerance = json["tolerance"].number().value_or(0),
                            .runtime_version = json["runtime_version"].string().value_or(""),
                            .samples = StringsOf(json["samples"]),
                            .interface_changes = StringsOf(json["interface_changes"]),
                            .loads = json["loads"].boolean(),
                            .notes = StringsOf(json["notes"])};
  for (const Json& output : json["outputs"].items())
    verification.outputs.push_back(OutputFromJson(output));
  return verification;
}

}  // namespace onnxmill::internal
