#pragma once

#include "io/load.h"

namespace onnxmill::internal {

// --checkpoint: gives the model's weights the values that the checkpoint has under their names.
// Fails, changing nothing, unless the model has each of them in the same type and shape.
absl::Status ApplyCheckpoint(const std::string& path, LoadedModel& loaded);

}  // namespace onnxmill::internal
