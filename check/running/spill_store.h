#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// Keeps outputs for later, in a fixed amount of memory: the rest goes to a temporary file.
class SpillStore {
 public:
  explicit SpillStore(std::string temp_dir) : temp_dir_(std::move(temp_dir)) {}

  // Replaces tensors by equal ones on disk, once the memory is used up. They may outlive the store.
  absl::Status Keep(Tensor& tensor);
  absl::Status Keep(Outputs& outputs);

 private:
  class Overflow;

  std::string temp_dir_;
  int64_t memory_left_ = 16 << 20;
  std::shared_ptr<Overflow> overflow_;
};

}  // namespace onnxmill::internal
