#include "io/wire/varint_source.h"

#include <algorithm>

#include "io/wire/wire.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

constexpr int64_t kBlockBytes = 4096;
constexpr int64_t kReadBytes = 16 * kBlockBytes;

}  // namespace

VarintSource::VarintSource(Tensor encoded, DataType type)
    : encoded_(std::move(encoded)), type_(type), width_(std::max(1, BitWidth(type) / 8)) {}

absl::StatusOr<std::shared_ptr<const VarintSource>> VarintSource::Index(Tensor encoded,
                                                                        DataType type) {
  std::shared_ptr<VarintSource> source(new VarintSource(std::move(encoded), type));
  const int64_t total = source->encoded_.byte_size();
  const Scratch buffer(kReadBytes);
  const uint8_t* bytes = buffer.data<uint8_t>();
  int64_t entries = 0;
  int unfinished = 0;
  for (int64_t start = 0; start < total; start += kReadBytes) {
    const int64_t count = std::min(kReadBytes, total - start);
    MILL_RETURN_IF_ERROR(source->encoded_.ReadBytes(start, count, buffer.data()));
    for (int64_t i = 0; i < count; ++i) {
      if (i % kBlockBytes == 0) source->entries_before_.push_back(entries);
      const int continues = bytes[i] >> 7;
      entries += 1 - continues;
      unfinished = (unfinished + 1) * continues;
      if (unfinished == kLongestVarint) return ModelError("one of its elements is malformed");
    }
  }
  if (unfinished != 0) return ModelError("its last element is malformed");
  source->entry_count_ = entries;
  return source;
}

std::string VarintSource::name() const { return encoded_.range()->source->name(); }

absl::Status VarintSource::ReadAt(int64_t offset, int64_t count, void* out) const {
  // Start at the last block in which an earlier entry ends, so that the first one is seen whole.
  const auto after = std::ranges::lower_bound(entries_before_, offset / width_);
  const int64_t block = std::max<int64_t>(after - entries_before_.begin() - 1, 0);
  int64_t position = entries_before_[block] * width_ - offset;  // Within `out`; negative before it.
  const Scratch buffer(kReadBytes);
  const uint8_t* bytes = buffer.data<uint8_t>();
  uint64_t value = 0;
  int shift = 0;
  for (int64_t start = block * kBlockBytes; position < count;) {
    const int64_t likely = (count - position) / width_ * 3 + kLongestVarint;
    const int64_t size = std::min({kReadBytes, likely, encoded_.byte_size() - start});
    if (size == 0) return IoError("'", name(), "' changed after the model was loaded; try again");
    MILL_RETURN_IF_ERROR(encoded_.ReadBytes(start, size, buffer.data()));
    start += size;
    for (int64_t i = 0; i < size && position < count; ++i) {
      value |= static_cast<uint64_t>(bytes[i] & 0x7f) << (shift & 63);
      shift += 7;
      if (bytes[i] >= 0x80) continue;
      for (int byte = 0; byte < width_; ++byte, ++position, value >>= 8) {
        if (position >= 0 && position < count) static_cast<uint8_t*>(out)[position] = value;
      }
      value = 0;
      shift = 0;
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal::io
