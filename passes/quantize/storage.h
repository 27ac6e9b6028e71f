#pragma once

#include <memory>

#include "passes/quantize/weights.h"

// The form for a weight that no quantized operator reads, such as a filter or an LSTM's matrices.
// It is stored in 8 bits, and its nodes go on computing in float:
//
//   weight = Reshape(Mul(Cast(codes), scales))
//
// A runtime folds that as it loads the model, which it would not do with a DequantizeLinear. So the
// file shrinks, and the speed and the memory stay as they were.
namespace onnxmill::internal {

// Fills in `format` and `quantized`, which has a column for each block of consecutive elements.
// Reads nothing.
void StudyForStorage(Weight& weight, const std::shared_ptr<ScaleCache>& cache);

// Replaces the initializer. It leaves the graph out of order.
void LowerToStorage(const Weight& weight);

}  // namespace onnxmill::internal
