#include "api/jobs/zoo/baseline.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "absl/strings/str_format.h"
#include "api/reports/render.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

constexpr int kBaselineVersion = 1;
constexpr double kAllowedGrowth = 1.01;
constexpr double kAllowedErrorGrowth = 2;
// Below this share of the tolerance, errors differ between CPUs by any factor.
constexpr double kNegligibleError = 0.1;
constexpr double kAllowedSlowdown = 1.25;
constexpr double kNegligibleSeconds = 1e-3;

std::optional<double> Rounded(std::optional<double> value) {
  if (!value) return value;
  return std::strtod(absl::StrFormat("%.1e", *value).c_str(), nullptr);
}

// "its data file '/home/me/m.data' is too short" becomes "its data file 'm.data' is too short".
std::optional<std::string> DescribeFailure(const ZooRow& row) {
  // These messages tell only the limit.
  if (row.status == RowStatus::kTimeout || row.status == RowStatus::kOutOfMemory)
    return std::nullopt;
  static const LazyRE2 kQuotedFolders = {R"((^|\s)'[^']*/)"};
  static const LazyRE2 kFolders = {R"([^\s'"(]*/)"};
  static const LazyRE2 kFirstTensor = {", from tensor '.*?' on"};
  static const LazyRE2 kAdvice = {"; (nothing was saved|--verify=rollback goes on).*"};
  static const LazyRE2 kNumber = {R"(-?\b\d+(\.\d+)?(e[-+]?\d+)?\b)"};
  std::string text = Printable(row.message);
  RE2::GlobalReplace(&text, *kQuotedFolders, "\\1'");
  RE2::GlobalReplace(&text, *kFolders, "");
  RE2::Replace(&text, *kAdvice, "");
  // How far the values are off, and from where on, depends on the CPU.
  if (row.status == RowStatus::kMismatch) {
    RE2::Replace(&text, *kFirstTensor, "");
    RE2::GlobalReplace(&text, *kNumber, "N");
  }
  return text;
}

// The files, nodes, tensors and passes that a message quotes. They tell two failures apart, where
// the wording can't: it changes with the versions of onnxmill and of ONNX Runtime.
std::set<std::string> NamesIn(std::string_view message) {
  static const LazyRE2 kQuoted = {R"((?:^|[\s(])'(.*?)'\B)"};
  std::set<std::string> names;
  for (std::string name; RE2::FindAndConsume(&message, *kQuoted, &name);) names.insert(name);
  return names;
}

absl::StatusOr<Expectation> ExpectationFromJson(const Json& json) {
  MILL_RETURN_IF_ERROR(ExpectObject(
      json, {"status", "failure", "nodes", "bytes", "fused", "relative_error", "latency_seconds"}));
  const std::optional<RowStatus> status = ParseRowStatus(json["status"].string().value_or(""));
  if (!status) return UsageError("its \"status\" is none that `zoo` reports, such as \"ok\"");
  if (!json["failure"].is_null() && !json["failure"].string())
    return UsageError("\"failure\" is not text");
  const Json fused = json["fused"];
  if (!fused.is_null() && !fused.is_object()) return UsageError("\"fused\" is not an object");
  auto counts = fused.members();
  for (const char* key : {"nodes", "bytes"}) counts.emplace_back(key, json[key]);
  for (const auto& [key, value] : counts) {
    if (!value.is_null() && !value.integer())
      return UsageError("\"", key, "\" is not a whole number");
  }
  for (const char* key : {"relative_error", "latency_seconds"}) {
    if (!json[key].is_null() && !json[key].number())
      return UsageError("\"", key, "\" is not a number");
  }
  return Expectation{*status,
                     json["nodes"].integer(),
                     json["bytes"].integer(),
                     CountsFromJson(fused),
                     json["relative_error"].number(),
                     json["latency_seconds"].number(),
                     json["failure"].string()};
}

absl::StatusOr<Baseline> BaselineFromJson(const Json& json) {
  MILL_RETURN_IF_ERROR(ExpectVersion(json, kBaselineVersion));
  MILL_RETURN_IF_ERROR(ExpectObject(json, {"version", "models"}));
  if (!json["models"].is_object()) return UsageError("\"models\" should be an object, by name");
  Baseline baseline;
  for (const auto& [name, entry] : json["models"].members()) {
    absl::StatusOr<Expectation> expectation = ExpectationFromJson(entry);
    MILL_RETURN_IF_ERROR(InContext("model '" + name + "'", expectation.status()));
    baseline[name] = *std::move(expectation);
  }
  return baseline;
}

std::vector<std::string> ErrorRegression(const ZooRow& row, const Expectation& was) {
  if (!was.relative_error ||
      row.relative_error <=
          std::max(*was.relative_error * kAllowedErrorGrowth, row.tolerance * kNegligibleError))
    return {};
  return {absl::StrFormat("the relative error rose from %.2g to %.2g", *was.relative_error,
                          *row.relative_error)};
}

std::vector<std::string> Regressions(const ZooRow& row, const Expectation& was) {
  std::vector<std::string> found = ErrorRegression(row, was);
  if (was.status == RowStatus::kOk && row.status == RowStatus::kUnchecked)
    found.emplace_back("it is no longer verified");
  if (was.nodes && row.after.nodes > *was.nodes)
    found.push_back(absl::StrCat("nodes rose from ", *was.nodes, " to ", row.after.nodes));
  if (was.bytes && row.after.bytes > *was.bytes * kAllowedGrowth)
    found.push_back(absl::StrCat("bytes rose from ", *was.bytes, " to ", row.after.bytes));
  std::map<std::string, int64_t> now = row.after.operators;
  for (const auto& [name, count] : was.fused) {
    if (now[name] < count)
      found.push_back(absl::StrCat(name, " fell from ", count, " to ", now[name]));
  }
  if (was.latency_seconds &&
      row.latency_after > *was.latency_seconds * kAllowedSlowdown + kNegligibleSeconds) {
    found.push_back(absl::StrFormat("latency rose from %.2f ms to %.2f ms",
                                    *was.latency_seconds * 1e3, *row.latency_after * 1e3));
  }
  return found;
}

}  // namespace

absl::StatusOr<Baseline> ReadBaseline(const std::string& path, bool may_be_absent) {
  const std::optional<FileInfo> info = FindFile(path);
  if (may_be_absent && (!info || (info->is_regular() && info->size == 0))) return Baseline();
  if (!info) return UsageError(path, ": no such file; --update-baseline writes it");
  MILL_ASSIGN_OR_RETURN(const Json json, ReadJsonFile(path));
  absl::StatusOr<Baseline> baseline = BaselineFromJson(json);
  MILL_RETURN_IF_ERROR(InContext(path, baseline.status()));
  return baseline;
}

absl::Status WriteBaseline(const Baseline& baseline, const std::string& path) {
  Json models = Json::Object();
  for (const auto& [name, expected] : baseline) {
    Json entry = Json::Object().Set("status", RowStatusName(expected.status));
    if (expected.failure) entry.Set("failure", *expected.failure);
    if (expected.nodes) entry.Set("nodes", *expected.nodes);
    if (expected.bytes) entry.Set("bytes", *expected.bytes);
    if (!expected.fused.empty()) entry.Set("fused", CountsToJson(expected.fused));
    if (expected.relative_error) entry.Set("relative_error", *expected.relative_error);
    if (expected.latency_seconds) entry.Set("latency_seconds", *expected.latency_seconds);
    models.Set(name, std::move(entry));
  }
  return WriteSmallFile(
      path,
      Json::Object().Set("version", kBaselineVersion).Set("models", std::move(models)).ToString());
}

Expectation ExpectationOf(const ZooRow& row) {
  if (!row.has_result())
    return {.status = row.status,
            .relative_error = Rounded(row.relative_error),
            .failure = DescribeFailure(row)};
  return {row.status,
          row.after.nodes,
          row.after.bytes,
          row.fused(),
          Rounded(row.relative_error),
          Rounded(row.latency_after)};
}

std::vector<std::string> FailuresOf(const ZooRow& row, const Baseline& baseline) {
  const auto entry = baseline.find(row.name);
  const bool is_listed = entry != baseline.end();
  if (row.has_result())
    return is_listed ? Regressions(row, entry->second) : std::vector<std::string>();
  if (row.is_machine_failure) return {"the machine failed, not the model: " + row.message};
  if (!is_listed || entry->second.status != row.status || row.status == RowStatus::kMissing)
    return {row.message};
  const Expectation& was = entry->second;
  std::vector<std::string> found = ErrorRegression(row, was);
  if (was.failure && NamesIn(*was.failure) != NamesIn(DescribeFailure(row).value_or("")))
    found.push_back("it fails in another way than the baseline records: " + row.message);
  return found;
}

}  // namespace onnxmill::internal
