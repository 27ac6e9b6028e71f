#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "runtime/spill_store.h"
#include "runtime/worker/channel.h"
#include "toolkit/tensor/tensor.h"

// Moves our tensors over the channel to the worker, as worker/protocol.h describes.
namespace onnxmill::internal {

// The bits of each element type that ONNX Runtime numbers as ONNX does, by that number.
std::vector<int64_t> SharedTypeWidths();
bool IsSharedType(DataType type);

// Its type must be shared. If it can't be read, the message is left unfinished.
absl::Status PutTensor(const Tensor& tensor, Channel& channel);
// No tensor if the channel breaks. If the store fails, the rest of the message is left unread.
absl::StatusOr<Tensor> GetTensor(Channel& channel, SpillStore& store);

}  // namespace onnxmill::internal
