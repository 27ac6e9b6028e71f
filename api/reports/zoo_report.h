#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/reports/json.h"
#include "api/reports/report.h"
#include "api/reports/table.h"

namespace onnxmill::internal {

enum class RowStatus {
  kOk,
  kUnchecked,  // Written, and not verified, as was asked.
  kMismatch,
  kInconclusive,
  kError,
  kTimeout,
  kOutOfMemory,
  kCrash,
  kMissing,  // Only the baseline has it.
};

std::string_view RowStatusName(RowStatus status);
std::optional<RowStatus> ParseRowStatus(std::string_view name);

// What became of one model of a zoo.
struct ZooRow {
  std::string name;
  RowStatus status = RowStatus::kError;
  std::string message;
  ModelSummary before;
  ModelSummary after;
  // The worst of any output. Absent if none was compared.
  std::optional<double> relative_error;
  std::optional<double> absolute_error;
  double tolerance = 0;
  std::vector<std::string> rolled_back;
  double seconds = 0;
  double verify_seconds = 0;  // A part of `seconds`.
  int64_t peak_memory = 0;
  std::optional<double> latency_before;  // In seconds.
  std::optional<double> latency_after;
  bool cached = false;
  // The machine failed, as with a full disk, so the status says nothing about the model.
  bool is_machine_failure = false;
  // Why it fails the run. A status that the baseline expects is no reason.
  std::vector<std::string> failures;

  bool has_result() const { return status == RowStatus::kOk || status == RowStatus::kUnchecked; }
  // The operators of `after` that stand for several.
  std::map<std::string, int64_t> fused() const;
};

ZooRow RowOf(const Report& report);

struct ZooReport {
  std::vector<ZooRow> rows;  // By name.
  int shard_index = 0;
  int shard_count = 1;
  std::string filter;
  // What cut the run short, or kept the baseline or a report from being written.
  absl::Status error;

  int64_t failure_count() const;
};

Json RowToJson(const ZooRow& row);
absl::StatusOr<ZooRow> RowFromJson(const Json& json);
Json ZooToJson(const ZooReport& zoo);
absl::StatusOr<ZooReport> ZooFromJson(const Json& json);

std::string ZooToText(const ZooReport& zoo);
std::string ZooToMarkdown(const ZooReport& zoo);
std::string ZooToJUnit(const ZooReport& zoo);
// One page that needs no other file. `detail`, if given, is the report behind the only row.
std::string ZooToHtml(const ZooReport& zoo, const Report* detail = nullptr);

// The parts that the formats for people share.
// The first row is the heading, and the first two columns are text.
std::vector<std::vector<Cell>> ZooCells(const ZooReport& zoo);
std::vector<std::string> Remarks(const ZooRow& row);
std::string Headline(const ZooReport& zoo);

}  // namespace onnxmill::internal
