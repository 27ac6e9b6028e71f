#pragma once

#include <string>
#include <vector>

#include "io/plan/save_plan.h"
#include "io/write/destination.h"

namespace onnxmill::internal::io {

// Writes the plan's files and puts them in place, so that at every instant, and after a power cut,
// each model's path opens as the whole old model or the whole new one. A dry run only checks that
// this could be done.
absl::Status Commit(SavePlan& plan, const Destination& destination, const SaveOptions& options,
                    Resources& resources, std::vector<std::string>& warnings);

}  // namespace onnxmill::internal::io
