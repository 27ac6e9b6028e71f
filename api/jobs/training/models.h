#pragma once

#include "api/options/options.h"
#include "passes/recompute/recompute.h"
#include "passes/training/parameters.h"

namespace onnxmill::internal {

// None of them holds a parameter's values, but for the frozen ones of `gradient`.
struct TrainingModels {
  std::vector<Parameter> parameters;
  std::unique_ptr<Model> training;
  std::unique_ptr<Model> eval;
  std::unique_ptr<Model> optimizer;
  std::unique_ptr<Model> gradient;  // Only with --portable.
  RecomputeReport recomputation;    // Of `training`.
  std::vector<std::string> warnings;
};

absl::StatusOr<TrainingModels> MakeTrainingModels(std::unique_ptr<Model> model,
                                                  const Options& options, Resources& resources);

}  // namespace onnxmill::internal
