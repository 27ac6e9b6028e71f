#pragma once

#include "passes/training/options.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

inline constexpr char kLossName[] = "loss";

// Makes outputs of the values that the options name, so that they outlast simplification.
Pass KeepLossInputsPass(TrainingOptions options);

// Appends the loss, a float scalar that is the mean over all predictions. Its target becomes the
// input after the first `user_inputs`. The outputs become the loss and the extra ones. With
// `skips_ignored`, cross-entropy computes the logits of the labelled tokens alone.
Pass AddLossPass(TrainingOptions options, size_t user_inputs, bool skips_ignored);

}  // namespace onnxmill::internal
