#pragma once

#include "passes/target.h"

namespace onnxmill::internal::ort_web {

// ONNX Runtime Web: its WebGPU provider, and its CPU provider, which WebAssembly runs.
const Target& WebTarget();

}  // namespace onnxmill::internal::ort_web
