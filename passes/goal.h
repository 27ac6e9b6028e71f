#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnxmill::internal {

struct Target;

// What the user asks of the result, as far as it concerns several families of passes.
struct Goal {
  // Must be set.
  const Target* target = nullptr;
  // If set, the result has exactly this opset.
  std::optional<int64_t> opset;
  // Valid RE2 patterns: the nodes and weights to keep at full precision.
  std::vector<std::string> exclude;
};

}  // namespace onnxmill::internal
