#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "toolkit/base/byte_source.h"

// Protobuf's wire format, with 64-bit lengths and offsets.
namespace onnxmill::internal::io {

inline constexpr int kLongestVarint = 10;

enum class WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// Where a field lies: its tag from `start`, its length, if any, from `tag_end`, its value from
// `value_start`.
struct WireField {
  int number = 0;
  WireType type = WireType::kVarint;
  int64_t start = 0;
  int64_t tag_end = 0;
  int64_t value_start = 0;
  int64_t end = 0;
  uint64_t varint = 0;

  int64_t size() const { return end - value_start; }
  bool has_bytes() const { return type == WireType::kBytes; }
};

// Steps over fields through a small buffer, so that a value that is skipped is not read.
class WireCursor {
 public:
  explicit WireCursor(const ByteSource& source) : source_(source) {}

  // The field at `position`, which must end by `limit`. Malformed bytes are a ModelError.
  absl::StatusOr<WireField> FieldAt(int64_t position, int64_t limit);
  // Valid until the next call.
  absl::StatusOr<std::string_view> View(int64_t offset, int64_t count);
  absl::StatusOr<std::string> ValueOf(const WireField& field);

 private:
  const ByteSource& source_;
  std::string buffer_;
  int64_t buffer_start_ = 0;
};

void AppendVarint(uint64_t value, std::string& out);
void AppendTag(int number, WireType type, std::string& out);

}  // namespace onnxmill::internal::io
