#pragma once

#include <memory>
#include <string>
#include <vector>

#include "toolkit/base/byte_source.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal::io {

// A packed field of varints, such as int32_data, read as the raw_data that it stands for.
class VarintSource final : public ByteSource {
 public:
  // Reads `encoded`, a tensor of bytes, once to count and index the entries.
  static absl::StatusOr<std::shared_ptr<const VarintSource>> Index(Tensor encoded, DataType type);

  std::string name() const override;
  int64_t size() const override { return entry_count_ * width_; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override;

  const Tensor& encoded() const { return encoded_; }
  DataType type() const { return type_; }

 private:
  VarintSource(Tensor encoded, DataType type);

  Tensor encoded_;
  DataType type_;
  int width_;
  int64_t entry_count_ = 0;
  // For each block of the encoded bytes, how many entries end before it.
  std::vector<int64_t> entries_before_;
};

}  // namespace onnxmill::internal::io
