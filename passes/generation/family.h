#pragma once

#include "passes/family.h"
#include "passes/generation/options.h"

namespace onnxmill::internal {

// Its pipeline has two stages. The first follows fusion. The second follows the changes of
// precision, so that calibration still sees the logits of every token.
absl::StatusOr<PassFamily> GenerationFamily(const GenerationOptions& options, const Goal& goal);

}  // namespace onnxmill::internal
