#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnxmill::internal {

enum class Target { kOnnx, kOrtCpu, kOrtCuda };

// What the user asks of the result, as far as it concerns several families of passes.
struct Goal {
  Target target = Target::kOnnx;
  // If set, the result has exactly this opset.
  std::optional<int64_t> opset;
  // Valid RE2 patterns: the nodes and weights to keep at full precision.
  std::vector<std::string> exclude;
};

}  // namespace onnxmill::internal
