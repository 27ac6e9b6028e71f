#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/jobs/zoo/json_file.h"
#include "api/reports/zoo_report.h"

namespace onnxmill::internal {

// What a model must do no worse than. What is absent is not checked.
struct Expectation {
  RowStatus status = RowStatus::kOk;
  std::optional<int64_t> nodes;
  std::optional<int64_t> bytes;
  std::map<std::string, int64_t> fused;
  std::optional<double> relative_error;
  std::optional<double> latency_seconds;
  // For a model without a result: its message, less what differs between machines and runs.
  // Only the names that it quotes are checked.
  std::optional<std::string> failure;
};

using Baseline = std::map<std::string, Expectation>;

absl::StatusOr<Baseline> ReadBaseline(const std::string& path, bool may_be_absent);
absl::Status WriteBaseline(const Baseline& baseline, const std::string& path);

// Rounds the measurements, so that noise seldom shows in a diff.
Expectation ExpectationOf(const ZooRow& row);

// A model that the baseline lacks need only have a result. A failure of the machine is never
// excused.
std::vector<std::string> FailuresOf(const ZooRow& row, const Baseline& baseline);

}  // namespace onnxmill::internal
