#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace onnxmill::internal {

// Bytes that can be read at any offset, from several threads at once. A source that stands for a
// file is tied to that file, not to its path, which a save may replace.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // For messages: usually the path under which the file was opened.
  virtual std::string name() const = 0;
  virtual int64_t size() const = 0;
  // Reads exactly `count` bytes, or fails.
  virtual absl::Status ReadAt(int64_t offset, int64_t count, void* out) const = 0;
};

}  // namespace onnxmill::internal
