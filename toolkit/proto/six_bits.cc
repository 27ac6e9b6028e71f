#include "toolkit/proto/six_bits.h"

#include <algorithm>
#include <cstring>

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// Reads `bytes` as numbers of `from` bits, and cuts their bits into `count` numbers of `to` bits.
std::string Regroup(std::string_view bytes, int from, int to, size_t count) {
  std::string result(count, '\0');
  uint32_t pending = 0;
  int pending_bits = 0;
  size_t next = 0;
  for (char& number : result) {
    for (; pending_bits < to && next < bytes.size(); pending_bits += from)
      pending |= (static_cast<uint8_t>(bytes[next++]) & ((1U << from) - 1)) << pending_bits;
    number = static_cast<char>(pending & ((1U << to) - 1));
    pending >>= to;
    pending_bits -= to;
  }
  return result;
}

}  // namespace

std::string PackSixBits(std::string_view codes) {
  return Regroup(codes, 6, 8, (codes.size() * 6 + 7) / 8);
}

std::string UnpackSixBits(std::string_view packed, int64_t count) {
  return Regroup(packed, 8, 6, count);
}

absl::Status SixBitSource::ReadAt(int64_t offset, int64_t count, void* out) const {
  constexpr int64_t kCodesPerRead = 1 << 16;
  for (int64_t done = 0; done < count;) {
    const int64_t first = (offset + done) / 3 * 4;
    const int64_t skipped = (offset + done) % 3;
    const int64_t end = std::min((offset + count + 2) / 3 * 4, codes_->size());
    std::string codes(std::min(end - first, kCodesPerRead), '\0');
    MILL_RETURN_IF_ERROR(codes_->ReadAt(first, std::ssize(codes), codes.data()));
    const std::string packed = PackSixBits(codes);
    const int64_t taken = std::min(std::ssize(packed) - skipped, count - done);
    std::memcpy(static_cast<char*>(out) + done, packed.data() + skipped, taken);
    done += taken;
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
