#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/reports/report.h"

// transformers.js does not read a model to find its data files. It takes their number from
// config.json, and builds their names from the model's.
namespace onnxmill::internal {

// Adds a note with the setting that a saved model needs, and a warning if none would serve.
void NoteDataFilesForBrowser(Report& report);

// Brings that setting up to date in the file `config`, for the folders of those of the models
// that lie beside it or just below. Returns whether it wrote the file.
absl::StatusOr<bool> UpdateBrowserConfig(const std::string& config,
                                         const std::vector<Report>& models);

}  // namespace onnxmill::internal
