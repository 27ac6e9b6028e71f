#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// onnx's definition of a standard node in terms of other operators of the model's opset, as the
// only function of an otherwise empty model. `input_types` has an entry per input.
absl::StatusOr<std::unique_ptr<Model>> DefinitionOf(const Node& node,
                                                    const std::vector<Type>& input_types);

// Whether onnx defines the standard operator in that way at `opset`, for some attributes and types.
bool HasDefinition(const std::string& op_type, int64_t opset);

}  // namespace onnxmill::internal
