#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/pass/runtime.h"

namespace onnxmill::internal {

// Reads the arrays of numbers in a file of numpy.savez or numpy.savez_compressed, in its order.
absl::StatusOr<std::vector<NamedTensor>> ReadNpz(const std::string& path);

}  // namespace onnxmill::internal
