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
  explicit SpillStore(std::string temp_dir, int64_t memory = 16 << 20)
      : temp_dir_(std::move(temp_dir)), memory_left_(memory) {}

  // Replaces tensors by equal ones on disk, once the memory is used up. They may outlive the store.
  // What lies in another store's file is copied, so that those of many runs need not stay open.
  absl::Status Keep(Tensor& tensor);
  absl::Status Keep(Outputs& outputs);

 private:
  class Overflow;

  std::string temp_dir_;
  int64_t memory_left_;
  std::shared_ptr<Overflow> overflow_;
};

}  // namespace onnxmill::internal
