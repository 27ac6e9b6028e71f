#pragma once

#include <cstdint>

#include "runtime/worker/library.h"

namespace onnxmill::internal {

// Has the session of `options` take its tensors and scratch space from memory whose every byte is
// `fill`. What a kernel leaves unwritten then shows. Throws a Refusal.
void UseFilledMemory(const OrtLibrary& ort, uint8_t fill, OrtSessionOptions* options);

}  // namespace onnxmill::internal
