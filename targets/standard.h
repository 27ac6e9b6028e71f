#pragma once

#include <string>

#include "passes/target.h"

namespace onnxmill::internal {

// The target of a runtime that has all of standard ONNX and no faults. Every other starts from it.
Target StandardTarget(std::string name, std::string runtime);

}  // namespace onnxmill::internal
