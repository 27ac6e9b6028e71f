#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// What looks like a slip in the nodes from this Node::id on: an operator that the opset lacks, an
// unknown attribute, or operands whose types must agree and don't. These are no errors, since a
// user's pass may write for a newer onnx than ours. It gives the first few.
std::vector<std::string> FindDoubts(const Model& model, int64_t first_id);

}  // namespace onnxmill::internal
