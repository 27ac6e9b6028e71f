#pragma once

#include <vector>

#include "toolkit/ir/model.h"

namespace onnxmill::internal::io {

// The imports for domains that nodes use but opset_import lacks. ONNX Runtime runs such models, so
// they are about. One of onnx's domains gets the lowest version that suits all its nodes; ONNX
// Runtime's and those of the model's functions get 1. Any other is left out, and so is the standard
// domain, since there is no telling which version was meant.
std::vector<Opset> MissingImports(const Model& model);

}  // namespace onnxmill::internal::io
