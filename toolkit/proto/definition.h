#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// onnx's definition of a standard node in terms of other operators of the model's opset, as the
// only function of an otherwise empty model. `input_types` has an entry per input.
absl::StatusOr<std::unique_ptr<Model>> DefinitionOf(const Node& node,
                                                    const std::vector<Type>& input_types);

}  // namespace onnxmill::internal
