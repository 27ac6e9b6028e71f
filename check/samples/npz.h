#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// An array in a file. Until `read` is called, nothing is known of it but its name.
struct UnreadArray {
  std::string name;
  std::function<absl::StatusOr<Tensor>()> read;
};

// The arrays in a file of numpy.savez or numpy.savez_compressed, in its order. They share the open
// file, so only one thread at a time may read them. Every error names the path.
absl::StatusOr<std::vector<UnreadArray>> ListNpz(const std::string& path);

}  // namespace onnxmill::internal
