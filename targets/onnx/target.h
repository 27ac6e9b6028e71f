#pragma once

#include "passes/target.h"

namespace onnxmill::internal {

// Standard operators only, for any runtime. Most results run in ONNX Runtime, though, so it steps
// around the faults that would make a valid model wrong or unloadable there, and around no others.
// targets/ort/workarounds.h lists them.
const Target& OnnxTarget();

}  // namespace onnxmill::internal
