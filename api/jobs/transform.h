#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "api/reports/report.h"

namespace onnxmill::internal {

// The main job: loads `input`, runs the passes, saves the result as `output` and writes the reports
// that the options ask for. If the job fails, the output is as it was.
absl::StatusOr<Report> TransformFile(Job job, const std::string& input, const std::string& output,
                                     const Options& options);
// The same, but `report` also tells how far a failed job came. If it lists saved files, then only
// the writing of a report failed.
absl::Status TransformFile(Job job, const std::string& input, const std::string& output,
                           const Options& options, Report& report);

// The same for a model in memory, which becomes the result. An empty `output` saves nothing. If the
// job fails, the model is of no use.
absl::StatusOr<Report> TransformLoaded(Job job, LoadedModel& loaded, const std::string& output,
                                       const Options& options);

// Its middle part, for callers that load and save by themselves. Fills in what `report` says about
// the graph and the passes. --verify judges the model in memory, and may replace `loaded.model`.
absl::Status TransformModel(Job job, LoadedModel& loaded, const Options& options,
                            Resources& resources, Report& report);

}  // namespace onnxmill::internal
