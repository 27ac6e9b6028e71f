#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "toolkit/base/byte_source.h"
#include "toolkit/tensor/tensor.h"

// The float6 types take an entry of int32_data for each element, but in raw_data, and so in a
// Tensor, four elements share three bytes, lowest bits first. A code is one element in a byte.
namespace onnxmill::internal {

inline bool HasSixBits(DataType type) { return BitWidth(type) == 6; }

std::string PackSixBits(std::string_view codes);
std::string UnpackSixBits(std::string_view packed, int64_t count);

// A source of codes, packed as it is read.
class SixBitSource final : public ByteSource {
 public:
  explicit SixBitSource(std::shared_ptr<const ByteSource> codes) : codes_(std::move(codes)) {}

  std::string name() const override { return codes_->name(); }
  int64_t size() const override { return (codes_->size() * 6 + 7) / 8; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override;

 private:
  std::shared_ptr<const ByteSource> codes_;
};

}  // namespace onnxmill::internal
