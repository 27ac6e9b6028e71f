#pragma once

#include "passes/target.h"

namespace onnxmill::internal::openvino {

// OpenVINO, which compiles standard operators and fuses them itself.
const Target& OpenVinoTarget();

}  // namespace onnxmill::internal::openvino
