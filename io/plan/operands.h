#pragma once

#include <vector>

#include "io/read/functions.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal::io {

// By Value::id, whether shape inference may read the value's elements. ONNX Runtime refuses a model
// in which such a tensor is external.
std::vector<bool> FindInferenceOperands(const Model& model, const FunctionIndex& functions);

}  // namespace onnxmill::internal::io
