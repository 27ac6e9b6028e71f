#pragma once

#include "toolkit/pass/pass.h"

namespace onnxmill::internal::qnn {

// Changes nothing, but fails unless all inputs have fixed shapes, and says which flags fix them.
Pass RequireFixedShapesPass();

}  // namespace onnxmill::internal::qnn
