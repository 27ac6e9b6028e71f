#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// For each output of a model, the tensors that it holds: itself, a sequence's items, a map's keys
// and values, or none for an empty optional.
using Outputs = std::vector<std::vector<Tensor>>;

// Keeps tensors for later, in a fixed amount of memory: the rest goes to a temporary file, which
// lasts as long as any of its tensors. They may outlive the store.
class SpillStore {
 public:
  explicit SpillStore(std::string temp_dir, int64_t memory = 4 << 20)
      : temp_dir_(std::move(temp_dir)), memory_left_(memory) {}

  // Replaces tensors by equal ones on disk, once the memory is used up. What lies in another
  // store's file is copied, so that those of many runs need not stay open.
  absl::Status Keep(Tensor& tensor);
  absl::Status Keep(Outputs& outputs);

  // Makes a tensor of bytes that `read` hands over in order, without holding a large one whole.
  using Reader = absl::FunctionRef<absl::Status(int64_t offset, int64_t count, char* out)>;
  absl::StatusOr<Tensor> Receive(DataType type, Dims dims, Reader read);

 private:
  class Overflow;

  bool TakesInMemory(int64_t bytes);
  absl::StatusOr<ByteRange> Spill(int64_t bytes, Reader read);

  std::string temp_dir_;
  int64_t memory_left_;
  std::shared_ptr<Overflow> overflow_;
};

}  // namespace onnxmill::internal
