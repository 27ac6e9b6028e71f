#pragma once

#include <string>
#include <utility>
#include <vector>

#include "toolkit/ir/graph.h"

namespace onnxmill::internal::ort {

// One of ONNX Runtime's own operators.
inline Operation OwnOperation(std::string type, std::vector<Attribute> attributes = {}) {
  return {std::move(type), std::move(attributes), kMicrosoftDomain};
}

}  // namespace onnxmill::internal::ort
