// Tensor's reading methods.

#include <algorithm>
#include <cstring>

#include "toolkit/base/byte_source.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/recipe.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {
namespace {

// Short runs that lie close together are cut from one larger read, which saves system calls.
constexpr int64_t kShortRunBytes = 256;
constexpr int64_t kNearBytes = 1024;
constexpr int64_t kWindowBytes = 64 << 10;

absl::Status ReadRuns(const Tensor& tensor, const Box& box, std::byte* out) {
  const int64_t width = BitWidth(tensor.type()) / 8;
  const Scratch window(kWindowBytes);
  int64_t window_start = 0;
  int64_t window_end = 0;
  int64_t previous_offset = -kNearBytes - 1;
  return ForEachRun(box, tensor.dims(), [&](int64_t position, int64_t length) -> absl::Status {
    const int64_t offset = position * width;
    const int64_t count = length * width;
    const bool near = offset - previous_offset <= kNearBytes;
    previous_offset = offset;
    std::byte* destination = std::exchange(out, out + count);
    if (offset + count > window_end) {
      if (tensor.buffer() || count > kShortRunBytes || !near) {
        return tensor.ReadBytes(offset, count, destination);
      }
      window_start = offset;
      window_end = std::min(offset + kWindowBytes, tensor.byte_size());
      MILL_RETURN_IF_ERROR(tensor.ReadBytes(offset, window_end - offset, window.data()));
    }
    std::memcpy(destination, window.data() + (offset - window_start), count);
    return absl::OkStatus();
  });
}

absl::Status ComputeElements(const Recipe& recipe, int64_t position, int64_t count, void* out) {
  auto* next = static_cast<std::byte*>(out);
  return ForEachBoxOfRun(position, count, recipe.dims(), [&](const Box& box) {
    const int64_t bytes = PackedBytes(recipe.type(), box.element_count());
    return recipe.Compute(box, std::exchange(next, next + bytes));
  });
}

}  // namespace

absl::Status Tensor::ReadBox(const Box& box, void* out) const {
  if (BitWidth(type_) < 8) return InternalError("can't read ", Describe(*this), " by element");
  if (box.element_count() == 0) return absl::OkStatus();
  if (recipe() && recipe()->dims() == dims_) return recipe()->Compute(box, out);
  return ReadRuns(*this, box, static_cast<std::byte*>(out));
}

absl::Status Tensor::ReadBytes(int64_t offset, int64_t count, void* out) const {
  if (strings() || offset < 0 || count < 0 || offset + count > byte_size()) {
    return InternalError("can't read ", count, " bytes at ", offset, " of ", Describe(*this));
  }
  if (count == 0) return absl::OkStatus();
  if (buffer()) {
    std::memcpy(out, buffer()->data() + offset, count);
    return absl::OkStatus();
  }
  if (range()) return range()->source->ReadAt(range()->offset + offset, count, out);

  const int64_t width = BitWidth(recipe()->type()) / 8;
  const int64_t first = offset / width;
  const int64_t elements = DivideUp(offset + count, width) - first;
  if (elements * width == count && reinterpret_cast<uintptr_t>(out) % width == 0) {
    return ComputeElements(*recipe(), first, elements, out);
  }
  const Scratch whole(elements * width);
  MILL_RETURN_IF_ERROR(ComputeElements(*recipe(), first, elements, whole.data()));
  std::memcpy(out, whole.data() + offset % width, count);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Tensor::ReadAll() const {
  std::string bytes(byte_size(), '\0');
  MILL_RETURN_IF_ERROR(ReadBytes(0, byte_size(), bytes.data()));
  return bytes;
}

}  // namespace onnxmill::internal
