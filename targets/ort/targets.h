#pragma once

#include "passes/target.h"

// The targets that use ONNX Runtime's own operators. docs/fusion.md has the measurements behind
// their choices.
namespace onnxmill::internal::ort {

const Target& CpuTarget();
const Target& CudaTarget();

}  // namespace onnxmill::internal::ort
