#include "api/reports/render.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/jobs/training/artifacts.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {

namespace {

// Its number, or its formula, or both.
std::string Describe(const Amount& amount, bool is_bytes) {
  if (!amount.number) return amount.formula.empty() ? "(needs --dim)" : amount.formula;
  const std::string number = is_bytes ? FormatByteSize(static_cast<int64_t>(*amount.number))
                                      : absl::StrFormat("%.3g", *amount.number);
  return is_bytes && amount.depends_on_sizes && !amount.formula.empty()
             ? absl::StrCat(number, " = ", amount.formula)
             : number;
}

std::string RecomputationToText(const RecomputeReport& report) {
  Table table{
      "lrlll",
      {{"cluster", "occurs", "recomputed", "bytes saved by each", "operations added by each"}}};
  for (const RecomputeReport::Cluster& it : report.clusters) {
    table.rows.push_back({absl::StrCat(it.name, it.is_compromise ? ":2:-1" : ":1:-1"),
                          absl::StrCat(it.occurrences), absl::StrCat(it.recomputed),
                          Describe(it.saved, true), Describe(it.operations, false)});
  }
  std::string text = report.clusters.empty() ? "" : TableToText(table) + "\n";
  absl::StrAppend(&text, "recomputes ", report.recomputed_nodes, " nodes",
                  report.recomputed_blocks > 0
                      ? absl::StrCat(", with ", report.recomputed_blocks, " whole blocks")
                      : "",
                  "\nkept for the backward pass: ", Printable(Describe(report.kept_before, true)),
                  "\n        with recomputation: ", Printable(Describe(report.kept_after, true)),
                  "\n");
  if (!report.peaks) return text + "--dim gives the sizes for an estimate of the peak\n";
  return absl::StrCat(
      text, "estimated peak of activations: ", FormatByteSize(report.peaks->after), ", and ",
      FormatByteSize(report.peaks->before), " without recomputation\n",
      absl::StrFormat("arithmetic added: %.0f%%\n", 100 * report.peaks->added_arithmetic));
}

Json AmountToJson(const Amount& amount) {
  return Json::Object()
      .Set("formula", amount.formula.empty() ? Json() : Json(amount.formula))
      .Set("number", amount.number ? Json(*amount.number) : Json());
}

Json ClusterToJson(const RecomputeReport::Cluster& it) {
  return Json::Object()
      .Set("cluster", it.name)
      .Set("strategy", it.is_compromise ? 2 : 1)
      .Set("occurrences", it.occurrences)
      .Set("recomputed", it.recomputed)
      .Set("bytes_saved", AmountToJson(it.saved))
      .Set("operations_added", AmountToJson(it.operations));
}

Json RecomputationToJson(const RecomputeReport& report) {
  const auto& peaks = report.peaks;
  return Json::Object()
      .Set("clusters", ArrayOf(report.clusters, ClusterToJson))
      .Set("recomputed_nodes", report.recomputed_nodes)
      .Set("recomputed_blocks", report.recomputed_blocks)
      .Set("kept_bytes_before", AmountToJson(report.kept_before))
      .Set("kept_bytes_after", AmountToJson(report.kept_after))
      .Set("peak_bytes_before", peaks ? Json(peaks->before) : Json())
      .Set("peak_bytes_after", peaks ? Json(peaks->after) : Json())
      .Set("added_arithmetic", peaks ? Json(peaks->added_arithmetic) : Json());
}

}  // namespace

std::string TrainingReportToText(const TrainingReport& report) {
  const auto row = [](const char* label, size_t tensors, int64_t elements) {
    return std::vector<std::string>{label, absl::StrCat(tensors), absl::StrCat(elements)};
  };
  std::string text = TableToText({"lrr",
                                  {{"parameters", "tensors", "elements"},
                                   row("trained", report.trained.size(), report.trained_elements),
                                   row("frozen", report.frozen.size(), report.frozen_elements)}}) +
                     "\n";
  if (report.recomputation)
    absl::StrAppend(&text, RecomputationToText(*report.recomputation), "\n");
  const Report closing{.dry_run = report.dry_run,
                       .saved = report.saved,
                       .seconds = report.seconds,
                       .peak_memory = report.peak_memory};
  for (const std::string& line : ClosingLines(closing))
    absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

Json TrainingReportToJson(const TrainingReport& report) {
  Json json = Json::Object()
                  .Set("dry_run", report.dry_run)
                  .Set("trained", ArrayOf(report.trained))
                  .Set("frozen", ArrayOf(report.frozen))
                  .Set("files", FilesToJson(report.saved.files))
                  .Set("warnings", ArrayOf(report.warnings))
                  .Set("seconds", report.seconds)
                  .Set("peak_memory_bytes", report.peak_memory);
  if (report.recomputation) json.Set("recomputation", RecomputationToJson(*report.recomputation));
  return json;
}

}  // namespace onnxmill::internal
