#include "io/wire/wire.h"

#include <algorithm>

#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

constexpr int64_t kBufferBytes = 32 << 10;

// Takes a varint off the front of `bytes`.
bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int i = 0; i < kLongestVarint && i < std::ssize(bytes); ++i) {
    value |= static_cast<uint64_t>(bytes[i] & 0x7f) << (7 * i);
    if ((bytes[i] & 0x80) == 0) {
      bytes.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

absl::Status Malformed(int64_t position) {
  return ModelError("it is damaged, or not an ONNX model: byte ", position,
                    " does not start a protobuf field");
}

}  // namespace

absl::StatusOr<WireField> WireCursor::FieldAt(int64_t position, int64_t limit) {
  const int64_t head_size = std::min<int64_t>(2 * kLongestVarint, limit - position);
  MILL_ASSIGN_OR_RETURN(std::string_view head, View(position, head_size));
  const auto here = [&] { return position + head_size - std::ssize(head); };
  uint64_t tag = 0;
  if (!TakeVarint(head, tag) || tag < 8 || tag > UINT32_MAX) return Malformed(position);
  WireField field{.number = static_cast<int>(tag >> 3),
                  .type = static_cast<WireType>(tag & 7),
                  .start = position,
                  .tag_end = here(),
                  .value_start = here()};
  uint64_t size = 0;
  switch (field.type) {
    case WireType::kVarint:
      if (!TakeVarint(head, field.varint)) return Malformed(position);
      size = here() - field.value_start;
      break;
    case WireType::kBytes:
      if (!TakeVarint(head, size)) return Malformed(position);
      field.value_start = here();
      break;
    case WireType::kFixed32:
      size = 4;
      break;
    case WireType::kFixed64:
      size = 8;
      break;
    default:
      return Malformed(position);
  }
  if (size > static_cast<uint64_t>(limit - field.value_start)) {
    if (limit != source_.size()) return Malformed(position);
    return ModelError("it is truncated, or not an ONNX model: the field at byte ", position,
                      " needs ", size, " bytes, but the file ends at ", limit,
                      "; download or export it again");
  }
  field.end = field.value_start + static_cast<int64_t>(size);
  return field;
}

absl::StatusOr<std::string_view> WireCursor::View(int64_t offset, int64_t count) {
  if (offset < buffer_start_ || offset + count > buffer_start_ + std::ssize(buffer_)) {
    buffer_start_ = offset;
    buffer_.resize(std::max(count, std::min(kBufferBytes, source_.size() - offset)));
    if (absl::Status read = source_.ReadAt(offset, std::ssize(buffer_), buffer_.data());
        !read.ok()) {
      buffer_.clear();
      return read;
    }
  }
  return std::string_view(buffer_).substr(offset - buffer_start_, count);
}

absl::StatusOr<std::string> WireCursor::ValueOf(const WireField& field) {
  if (field.size() <= kBufferBytes) {
    MILL_ASSIGN_OR_RETURN(const std::string_view value, View(field.value_start, field.size()));
    return std::string(value);
  }
  std::string value(field.size(), '\0');
  MILL_RETURN_IF_ERROR(source_.ReadAt(field.value_start, field.size(), value.data()));
  return value;
}

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void AppendTag(int number, WireType type, std::string& out) {
  AppendVarint(static_cast<uint64_t>(number) << 3 | static_cast<int>(type), out);
}

}  // namespace onnxmill::internal::io
