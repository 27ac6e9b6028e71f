#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/jobs/folder/folder.h"
#include "io/folder.h"

// --variants: one model in several precisions, under the names that transformers.js expects.
namespace onnxmill::internal {

// Fails if other flags contradict the list.
absl::Status CheckVariantOptions(Job job, const Options& options);

// The files that become of `path`, such as "a/model_q4.onnx". Without variants, just itself.
std::vector<std::string> VariantPaths(const std::string& path, const Options& options);

// Takes the models that are named as variants of another out of the tree, and returns a warning for
// each. They are results, and no input.
std::vector<std::string> LeaveOutOldVariants(const std::string& top, ModelTree& tree);

// Runs the passes that all variants share once, then finishes and saves each. A variant that is
// unusable or fails its check joins the report's failures, and the others go on.
absl::Status TransformVariants(Job job, const std::string& input, const std::string& output,
                               const Options& options, BatchReport& report);

}  // namespace onnxmill::internal
