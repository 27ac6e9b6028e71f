#include "runtime/values.h"

#include <algorithm>

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr DataType kLastSharedType = DataType::kFloat4E2M1;
constexpr int64_t kBytesAtOnce = 1 << 20;

}  // namespace

std::vector<int64_t> SharedTypeWidths() {
  std::vector<int64_t> widths;
  for (int type = 0; type <= static_cast<int>(kLastSharedType); ++type)
    widths.push_back(BitWidth(static_cast<DataType>(type)));
  return widths;
}

bool IsSharedType(DataType type) { return type > DataType::kUndefined && type <= kLastSharedType; }

absl::Status PutTensor(const Tensor& tensor, Channel& channel) {
  channel.PutInt(static_cast<int64_t>(tensor.type()));
  channel.PutInts(tensor.dims());
  if (tensor.strings()) {
    channel.PutTexts(*tensor.strings());
    return absl::OkStatus();
  }
  std::string bytes;
  for (int64_t done = 0; done < tensor.byte_size() && channel.ok(); done += kBytesAtOnce) {
    bytes.resize(std::min(kBytesAtOnce, tensor.byte_size() - done));
    MILL_RETURN_IF_ERROR(tensor.ReadBytes(done, std::ssize(bytes), bytes.data()));
    channel.PutBytes(bytes.data(), bytes.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> GetTensor(Channel& channel, SpillStore& store) {
  const auto type = static_cast<DataType>(channel.GetInt());
  Dims dims = channel.GetInts();
  const std::optional<int64_t> count = CheckedElementCount(dims);
  if (!count || !IsSharedType(type)) channel.Break();
  if (!channel.ok()) return Tensor();
  if (type == DataType::kString) {
    std::vector<std::string> strings = channel.GetTexts();
    if (std::ssize(strings) != *count) channel.Break();
    return channel.ok() ? Tensor::FromStrings(std::move(dims), std::move(strings)) : Tensor();
  }
  const auto read = [&](int64_t offset, int64_t size, char* out) {
    channel.GetBytes(out, size);
    // ONNX Runtime leaves the unused half of a last byte as it found it.
    if (BitWidth(type) == 4 && 2 * (offset + size) > *count) out[size - 1] &= 0x0f;
    return absl::OkStatus();
  };
  return store.Receive(type, std::move(dims), read);
}

}  // namespace onnxmill::internal
