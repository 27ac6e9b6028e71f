#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "api/options/options.h"
#include "io/folder.h"

// What a job on a folder may and may not write over.
namespace onnxmill::internal {

// The folder `relative` of the tree under `top`.
std::string Under(const std::string& top, const std::string& relative);
bool IsSameFile(const std::string& a, const std::string& b);

// Takes what an earlier run left at the paths of `reports` out of the files to copy.
void LeaveOutOldReports(const std::string& input, const std::vector<std::string>& reports,
                        ModelTree& tree);

// Fails if mirroring `tree` in `output`, or a report, would replace a file that the job needs or a
// file of the input folder. May add to the tree's warnings.
absl::Status CheckOutputs(const std::string& input, const std::string& output,
                          const Options& options, ModelTree& tree);

// An output that lies inside the input gets a mark. It tells the next run that the files there are
// results, and not the user's own.
absl::Status MarkIfInsideInput(const std::string& input, const std::string& output);

}  // namespace onnxmill::internal
