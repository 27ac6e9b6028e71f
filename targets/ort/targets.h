#pragma once

#include "passes/target.h"

// The targets that use ONNX Runtime's own operators. docs/benchmarks.md has the measurements behind
// their choices.
namespace onnxmill::internal::ort {

const Target& CpuTarget();
const Target& CudaTarget();

}  // namespace onnxmill::internal::ort
