#pragma once

#include "io/checkpoint/checkpoint.h"
#include "io/wire/file_plan.h"

namespace onnxmill::internal::io {

// The checkpoint's file, then its data file if it gets one.
absl::StatusOr<std::vector<FilePlan>> PlanCheckpoint(const Checkpoint& checkpoint,
                                                     const std::string& name,
                                                     ExternalData external_data);

}  // namespace onnxmill::internal::io
