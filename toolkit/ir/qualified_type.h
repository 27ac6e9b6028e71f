#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "toolkit/ir/graph.h"

namespace onnxmill::internal {

// "MatMul" for a standard operator, and "com.microsoft.MatMulNBits" for any other.
inline std::string QualifiedType(const Node& node) {
  return node.is_standard() ? node.op_type() : absl::StrCat(node.domain(), ".", node.op_type());
}

}  // namespace onnxmill::internal
