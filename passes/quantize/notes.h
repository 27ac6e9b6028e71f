#pragma once

#include <vector>

#include "passes/quantize/options.h"
#include "passes/quantize/weights.h"
#include "toolkit/pass/calibration.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// A note for each weight: its format, or why it stays in float.
absl::Status NoteWeights(const QuantizeOptions& options, const std::vector<Weight>& weights,
                         PassContext& context);

// Tells the user if much or all stayed in float, or if the model had quantized operators before.
void NoteOutcome(const std::vector<Weight>& weights, int64_t quantized_operators,
                 PassContext& context);

// Tells how far the outputs moved, and warns if that is far. Where every operator is quantized, one
// value that suits no grid can ruin the model.
void NoteError(RecordedOutputs& in_float, const Model& model, PassContext& context);

}  // namespace onnxmill::internal
