#pragma once

#include <cstdint>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// ONNX Runtime has no kernel for the newest version of some operators: RoiAlign, for one, runs up
// to opset 21 only. Returns a node that it runs at the model's opset and would not at the later
// `opset`, or null.
const Node* FindNodeLosingItsKernel(const Model& model, int64_t opset);

}  // namespace onnxmill::internal
