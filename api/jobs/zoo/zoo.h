#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "api/reports/zoo_report.h"

namespace onnxmill::internal {

// Optimizes and verifies the models that `sources` name (folders, manifests or models), each in a
// process of its own, or merges the reports that they name. Then judges the rows by the baseline,
// or updates that, and writes the reports. A model that fails is a row, not an error. Once
// there are rows, an error goes into the report's `error`, so that they can still be shown.
absl::StatusOr<ZooReport> RunZoo(const std::vector<std::string>& sources, const Options& options);

}  // namespace onnxmill::internal
