#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Parses a graph in ONNX's text syntax, at opset 17. Throws, and so fails the test, on an error.
std::unique_ptr<Model> ParseGraph(std::string_view text);

// At any depth. Throws if there is none.
Value* ValueNamed(const Model& model, std::string_view name);

// The nodes at every depth, as "a=Relu(x) y=Add(a,x)".
std::string Listing(const Model& model);

}  // namespace onnxmill::internal
