#pragma once

#include <array>
#include <string>
#include <vector>

#include "api/options/options.h"
#include "api/reports/rendering.h"
#include "api/reports/report.h"
#include "check/diff/regions.h"
#include "check/diff/weights.h"
#include "io/load.h"

namespace onnxmill::internal {

// How B differs from A. It points into both.
struct ModelDifference {
  bool is_empty() const {
    return interface.empty() && opsets.empty() && regions.empty() && weights.changed.empty();
  }

  std::array<std::string, 2> names;
  std::array<ModelSummary, 2> summaries;
  // Each is a sentence.
  std::vector<std::string> interface;
  std::vector<std::string> opsets;
  std::vector<Region> regions;
  WeightChanges weights;
};

// Runs neither model, and writes no report.
absl::StatusOr<ModelDifference> DiffModels(const LoadedModel& a, const LoadedModel& b,
                                           const Options& options);

Rendering Render(const ModelDifference& difference);

}  // namespace onnxmill::internal
