#pragma once

#include "absl/status/status.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Checks, in linear time, what every pass may rely on: each value is defined before it is used and
// within reach, names are unique in each graph, attributes name subgraphs that exist, and each
// node's domain is imported. Operator signatures are checked by toolkit/proto/schema.h.
absl::Status VerifyStructure(const Model& model);

}  // namespace onnxmill::internal
