#pragma once

#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// Replaces a pool's ceil_mode by padding. Releases of ONNX Runtime disagree on whether its last
// window exists and on what that is divided by, and the training runtime differs from PyTorch.
Pass SpellOutPoolRoundingPass();

}  // namespace onnxmill::internal
