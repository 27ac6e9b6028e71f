#pragma once

#include "api/options/options.h"
#include "api/reports/json.h"
#include "io/load.h"
#include "io/save.h"
#include "passes/recompute/recompute.h"

namespace onnxmill::internal {

struct TrainingReport {
  std::vector<std::string> trained;
  std::vector<std::string> frozen;
  int64_t trained_elements = 0;
  int64_t frozen_elements = 0;
  std::optional<RecomputeReport> recomputation;  // With --recompute.
  SaveResult saved;
  bool dry_run = false;
  std::vector<std::string> warnings;
  double seconds = 0;
  int64_t peak_memory = 0;
};

// Fails, as a usage error, on what no model would make right.
absl::Status ValidateTrainingOptions(const TrainingOptions& options);

// Every file is written before any is published, and the checkpoint goes last.
absl::StatusOr<TrainingReport> WriteTrainingArtifacts(LoadedModel loaded, const std::string& folder,
                                                      const Options& options);

// The text leaves the warnings to the caller.
std::string TrainingReportToText(const TrainingReport& report);
Json TrainingReportToJson(const TrainingReport& report);

}  // namespace onnxmill::internal
