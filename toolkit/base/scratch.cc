#include "toolkit/base/scratch.h"

#include <memory>
#include <vector>

namespace onnxmill::internal {
namespace {

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

struct Buffer {
  std::unique_ptr<CacheLine[]> lines;
  size_t capacity = 0;
};

thread_local std::vector<Buffer> buffers;
thread_local size_t buffers_in_use = 0;

}  // namespace

Scratch::Scratch(int64_t bytes) {
  if (buffers_in_use == buffers.size()) buffers.emplace_back();
  Buffer& buffer = buffers[buffers_in_use];
  const size_t lines = bytes / sizeof(CacheLine) + 1;
  if (buffer.capacity < lines) {
    buffer = {};
    buffer = {std::make_unique_for_overwrite<CacheLine[]>(lines), lines};
  }
  data_ = buffer.lines.get();
  ++buffers_in_use;
}

Scratch::~Scratch() { --buffers_in_use; }

}  // namespace onnxmill::internal
