#include "tests/toolkit/tensor/support.h"

#include <cstring>

#include "gtest/gtest.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/tiles.h"

namespace onnxmill::internal {

absl::Status CountingSource::ReadAt(int64_t offset, int64_t count, void* out) const {
  if (offset + count > size()) return IoError("read past the end");
  std::memcpy(out, bytes_.data() + offset, count);
  bytes_read_ += count;
  ++reads_;
  return absl::OkStatus();
}

TensorInFile InFile(DataType type, Dims dims, const std::string& bytes) {
  auto source = std::make_shared<CountingSource>("pad" + bytes);
  return {Tensor::FromRange(type, std::move(dims), {source, 3}, std::ssize(bytes)), source};
}

TensorInFile InFile(Dims dims, const std::vector<float>& values) {
  const auto* bytes = reinterpret_cast<const char*>(values.data());
  return InFile(DataType::kFloat, std::move(dims), {bytes, bytes + values.size() * sizeof(float)});
}

std::string ReadByTiles(const Tensor& tensor, Resources& resources) {
  const Tensor native = tensor.Native();
  const int64_t width = BitWidth(native.type()) / 8;
  std::string bytes(native.byte_size(), '?');
  const auto place = [&](const Box& box, const std::byte* next) {
    return ForEachRun(box, native.dims(), [&](int64_t position, int64_t length) {
      std::memcpy(&bytes[position * width], next, length * width);
      next += length * width;
      return absl::OkStatus();
    });
  };
  EXPECT_EQ(ForEachTile(native, resources, place), absl::OkStatus());
  return bytes;
}

}  // namespace onnxmill::internal
