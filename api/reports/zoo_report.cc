#include "api/reports/zoo_report.h"

#include <algorithm>

#include "api/reports/render.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kStatusNames[] = {"ok",     "unchecked", "mismatch",      "inconclusive",
                                             "error",  "timeout",   "out-of-memory", "crash",
                                             "missing"};

bool IsFused(std::string_view name) {
  name.remove_prefix(name.rfind('.') + 1);
  constexpr std::string_view kParts[] = {"Attention",
                                         "LayerNormalization",
                                         "RMSNormalization",
                                         "GroupNorm",
                                         "Gelu",
                                         "RotaryEmbedding",
                                         "Swish",
                                         "Mish",
                                         "Fused"};
  return std::ranges::any_of(
      kParts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

RowStatus StatusOf(const Report& report) {
  const Verdict verdict = report.verification ? report.verification->verdict : Verdict::kMatch;
  if (verdict == Verdict::kMismatch) return RowStatus::kMismatch;
  if (verdict == Verdict::kInconclusive) return RowStatus::kInconclusive;
  if (!report.error.empty()) return RowStatus::kError;
  return report.verification ? RowStatus::kOk : RowStatus::kUnchecked;
}

Json Optional(std::optional<double> number) { return number ? Json(*number) : Json(); }

}  // namespace

std::string_view RowStatusName(RowStatus status) { return kStatusNames[static_cast<int>(status)]; }

std::optional<RowStatus> ParseRowStatus(std::string_view name) {
  const auto* const found = std::ranges::find(kStatusNames, name);
  if (found == std::end(kStatusNames)) return std::nullopt;
  return static_cast<RowStatus>(found - kStatusNames);
}

std::map<std::string, int64_t> ZooRow::fused() const {
  std::map<std::string, int64_t> counts = after.operators;
  std::erase_if(counts, [](const auto& entry) { return !IsFused(entry.first); });
  return counts;
}

ZooRow RowOf(const Report& report) {
  ZooRow row{.name = report.input,
             .status = StatusOf(report),
             .message = report.error,
             .before = report.before,
             .after = report.after,
             .seconds = report.seconds,
             .verify_seconds = report.verify_seconds,
             .peak_memory = report.peak_memory,
             .cached = report.cached};
  if (row.message.starts_with(report.input + ": ")) row.message.erase(0, report.input.size() + 2);
  row.latency_before = report.latency_before;
  row.latency_after = report.latency_after;
  if (!row.has_result()) row.failures = {row.message};
  for (const Blame& blame : report.rolled_back) row.rolled_back.push_back(blame.pass);
  if (!report.verification) return row;
  row.is_machine_failure = report.verification->lacked_resources;
  row.tolerance = report.verification->tolerance;
  Difference worst;
  for (const OutputVerdict& output : report.verification->outputs) worst.Absorb(output.difference);
  if (worst.compared > 0) {
    row.relative_error = worst.relative;
    row.absolute_error = worst.absolute;
  }
  return row;
}

int64_t ZooReport::failure_count() const {
  return std::ranges::count_if(rows, [](const ZooRow& row) { return !row.failures.empty(); });
}

Json RowToJson(const ZooRow& row) {
  Json json = Json::Object()
                  .Set("name", row.name)
                  .Set("status", RowStatusName(row.status))
                  .Set("message", row.message)
                  .Set("failures", ArrayOf(row.failures))
                  .Set("before", SummaryToJson(row.before))
                  .Set("after", SummaryToJson(row.after))
                  .Set("fused", CountsToJson(row.fused()))
                  .Set("relative_error", Optional(row.relative_error))
                  .Set("absolute_error", Optional(row.absolute_error))
                  .Set("tolerance", row.tolerance)
                  .Set("rolled_back", ArrayOf(row.rolled_back))
                  .Set("seconds", row.seconds)
                  .Set("verify_seconds", row.verify_seconds)
                  .Set("peak_memory_bytes", row.peak_memory)
                  .Set("latency_before_seconds", Optional(row.latency_before))
                  .Set("latency_after_seconds", Optional(row.latency_after))
                  .Set("cached", row.cached);
  if (row.is_machine_failure) json.Set("machine_failure", true);
  return json;
}

absl::StatusOr<ZooRow> RowFromJson(const Json& json) {
  const std::optional<std::string> name = json["name"].string();
  const std::optional<RowStatus> status = ParseRowStatus(json["status"].string().value_or(""));
  if (!name || !status || !json["failures"].is_array())
    return UsageError("a model lacks its \"name\", \"status\" or \"failures\"");
  return ZooRow{.name = *name,
                .status = *status,
                .message = json["message"].string().value_or(""),
                .before = SummaryFromJson(json["before"]),
                .after = SummaryFromJson(json["after"]),
                .relative_error = json["relative_error"].number(),
                .absolute_error = json["absolute_error"].number(),
                .tolerance = json["tolerance"].number().value_or(0),
                .rolled_back = StringsOf(json["rolled_back"]),
                .seconds = json["seconds"].number().value_or(0),
                .verify_seconds = json["verify_seconds"].number().value_or(0),
                .peak_memory = json["peak_memory_bytes"].integer().value_or(0),
                .latency_before = json["latency_before_seconds"].number(),
                .latency_after = json["latency_after_seconds"].number(),
                .cached = json["cached"].boolean().value_or(false),
                .is_machine_failure = json["machine_failure"].boolean().value_or(false),
                .failures = StringsOf(json["failures"])};
}

Json ZooToJson(const ZooReport& zoo) {
  return Json::Object()
      .Set("version", kFormatVersion)
      .Set("shard", zoo.shard_index + 1)
      .Set("shards", zoo.shard_count)
      .Set("filter", zoo.filter)
      .Set("failed", zoo.failure_count())
      .Set("models", ArrayOf(zoo.rows, RowToJson));
}

absl::StatusOr<ZooReport> ZooFromJson(const Json& json) {
  const int64_t shard = json["shard"].integer().value_or(0);
  const int64_t shards = json["shards"].integer().value_or(0);
  if (json["version"].integer() != kFormatVersion || !json["models"].is_array() || shard < 1 ||
      shard > shards || shards > INT32_MAX)
    return UsageError("it is not a JSON report of `zoo`, version ", kFormatVersion);
  ZooReport zoo{.shard_index = static_cast<int>(shard - 1),
                .shard_count = static_cast<int>(shards),
                .filter = json["filter"].string().value_or("")};
  for (const Json& model : json["models"].items()) {
    MILL_ASSIGN_OR_RETURN(zoo.rows.emplace_back(), RowFromJson(model));
  }
  return zoo;
}

}  // namespace onnxmill::internal
