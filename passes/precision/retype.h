#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/precision/flow.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal::precision {

// Changes the type of every step that is not kept, with its constants, attributes and
// declarations, and puts one Cast on each value that is read in both types. Weights become recipes,
// and are not read. Returns the number of changes. `flow` and the model's facts are then stale.
absl::StatusOr<int64_t> Retype(Flow& flow);

// Removes casts to the type that a value has, merges equal casts of one value, and reads past a
// Cast from half precision to float32. A Cast down and up again rounds, and stays. Clears `shapes`.
int64_t TidyCasts(Model& model, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal::precision
