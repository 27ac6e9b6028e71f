#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// The main graph's values of these names. An error begins with `flag` and says what was perhaps
// meant.
absl::StatusOr<std::vector<Value*>> FindValues(const Model& model,
                                               const std::vector<std::string>& names,
                                               std::string_view flag);

// For messages: "'a', 'b'", shortened if there are many; or "none".
std::string QuoteNames(const std::vector<std::string>& names);
std::string QuoteNames(const std::vector<Value*>& values);

}  // namespace onnxmill::internal
