#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/base/resources.h"

namespace onnxmill::internal {

struct TimedNode {
  std::string name;
  std::string op_type;
  // In a run: the median of the runs. That of a Loop or an If leaves out the nodes inside.
  double seconds = 0;
};

// Reads the JSON of ONNX Runtime's profiler. One run that warms up comes before the `runs` that
// count.
absl::StatusOr<std::vector<TimedNode>> ReadTrace(std::string_view text, size_t runs,
                                                 const Resources& resources);

}  // namespace onnxmill::internal
