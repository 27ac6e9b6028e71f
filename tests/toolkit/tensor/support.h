#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "toolkit/base/byte_source.h"
#include "toolkit/base/resources.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// Stands for a file, and counts what is read from it.
class CountingSource : public ByteSource {
 public:
  explicit CountingSource(std::string bytes) : bytes_(std::move(bytes)) {}

  std::string name() const override { return "memory"; }
  int64_t size() const override { return std::ssize(bytes_); }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override;

  int64_t bytes_read() const { return bytes_read_; }
  int64_t reads() const { return reads_; }
  void Truncate(int64_t size) { bytes_.resize(size); }

 private:
  std::string bytes_;
  mutable std::atomic<int64_t> bytes_read_ = 0;
  mutable std::atomic<int64_t> reads_ = 0;
};

struct TensorInFile {
  Tensor tensor;
  std::shared_ptr<CountingSource> source;
};

// The tensor lies at an odd offset.
TensorInFile InFile(DataType type, Dims dims, const std::string& bytes);
TensorInFile InFile(Dims dims, const std::vector<float>& values);

// Assembles the bytes from tiles, as the saver does.
std::string ReadByTiles(const Tensor& tensor, Resources& resources);

}  // namespace onnxmill::internal
