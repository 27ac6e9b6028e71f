#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "passes/goal.h"
#include "toolkit/pass/pass.h"

// Changes the version of the standard domain. Both functions return the number of changes, which is
// 0 only if the model is as it was. They may add and erase nodes, and they clear `context.shapes`.
// After an error, which names the node that has no equivalent, the model must be dropped.
namespace onnxmill::internal {

// Converts up or down, subgraphs included. Functions are inlined if their operators differ between
// the two opsets. The IR version rises as needed.
absl::StatusOr<int64_t> ConvertOpset(Model& model, int64_t opset, PassContext& context);

// Raises the opset to `at_least` and tells the user, unless the goal pins a lower one, which is an
// error. `why` is what needs it, such as "--int4".
absl::StatusOr<int64_t> RequireOpset(Model& model, int64_t at_least, const Goal& goal,
                                     std::string_view why, PassContext& context);

}  // namespace onnxmill::internal
