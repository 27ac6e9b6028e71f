#pragma once

#include "onnxmill/jobs.h"
#include "passes/options.h"

namespace onnxmill::internal {

// Every form of `optimize` and `convert`. If it succeeds, `result`, unless null, becomes the model
// that it made: that in `output`, if it wrote one.
absl::StatusOr<onnxmill::Report> Transform(Job job, const Source& input,
                                           const std::optional<std::string>& output,
                                           const onnxmill::Options& options,
                                           onnxmill::Model* result = nullptr);

}  // namespace onnxmill::internal
