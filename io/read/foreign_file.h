#pragma once

#include "absl/status/status.h"
#include "toolkit/base/byte_source.h"

namespace onnxmill::internal::io {

// Fails if the first bytes show a file that people mistake for an ONNX model. The message starts
// with "it is", says what the file is, and what to do.
absl::Status RefuseForeignFile(const ByteSource& file);
// The same for those that a failed download leaves in place of any file.
absl::Status RefusePlaceholder(const ByteSource& file);

}  // namespace onnxmill::internal::io
