#pragma once

#include "passes/target.h"

namespace onnxmill::internal::qnn {

// Qualcomm's NPU, through ONNX Runtime's QNN provider.
const Target& QnnTarget();

}  // namespace onnxmill::internal::qnn
