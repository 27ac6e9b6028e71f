#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// The nodes that took the place of a call, at every depth and in running order.
struct Expansion {
  std::vector<Node*> body;
  // Those of the graphs that the caller passed as attributes. They follow the caller's opset.
  std::vector<Node*> arguments;
};

// Replaces `call` by a copy of the function's body, with the attributes filled in. The function may
// belong to another model. Calls within the body stay calls.
absl::StatusOr<Expansion> ExpandCall(Node& call, const Function& function);

}  // namespace onnxmill::internal
