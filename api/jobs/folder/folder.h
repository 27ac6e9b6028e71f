#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "api/reports/json.h"
#include "api/reports/report.h"

// `optimize` and `convert` for several models at once.
namespace onnxmill::internal {

struct BatchReport {
  bool dry_run = false;
  // Where weights are shared, each lists the shared files among its own.
  std::vector<Report> models;
  std::vector<std::string> variants;  // With --variants, which one each of those is.
  std::vector<std::string> copied;
  std::vector<std::string> written;  // Neither models nor copies: genai_config.json, config.json.
  // Of the models that could not be processed, whose outputs are as they were. An error that
  // stopped the job comes last.
  std::vector<absl::Status> failures;
  std::vector<std::string> warnings;
};

// Whether an error concerns one model alone, so that a job on several goes on.
inline bool IsOfOneModel(const absl::Status& status) {
  return absl::IsFailedPrecondition(status) || absl::IsAborted(status);
}

// Whether these inputs and options call for TransformBatch, and not for TransformFile.
bool IsBatch(const std::vector<std::string>& inputs, const Options& options);

// `inputs` is one folder, whose tree is mirrored in the folder `output` with every model processed
// and the other files copied; or, with options.share_weights, some models, and those of each folder
// then share their data files; or, with options.variants, one model. A model that is unusable, or
// fails its check, does not stop the others. Any other error does, and then the report tells what
// was finished.
absl::StatusOr<BatchReport> TransformBatch(Job job, const std::vector<std::string>& inputs,
                                           const std::string& output, const Options& options);

// The text leaves failures and warnings to the caller, since they go to stderr.
std::string BatchReportToText(const BatchReport& report);
Json BatchReportToJson(const BatchReport& report);

}  // namespace onnxmill::internal
