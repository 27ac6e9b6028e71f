#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/edit/options.h"
#include "toolkit/pass/pass.h"

// The edits, in the order in which they run. Each returns the number of changes.
namespace onnxmill::internal {

absl::StatusOr<int64_t> FreezeInputs(const EditOptions& options, Model& model,
                                     PassContext& context);

// Applies `dims`, and `input_shapes` but for the inputs that the cut has yet to make. All other
// declared shapes follow.
absl::StatusOr<int64_t> SetShapes(const EditOptions& options, Model& model, PassContext& context);

// Keeps what lies between `inputs` and `outputs`.
absl::StatusOr<int64_t> CutGraph(const EditOptions& options, Model& model, PassContext& context);

absl::StatusOr<int64_t> RenameValues(const EditOptions& options, Model& model,
                                     PassContext& context);

}  // namespace onnxmill::internal
