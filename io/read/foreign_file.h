#pragma once

#include "absl/status/statusor.h"
#include "toolkit/base/byte_source.h"

namespace onnxmill::internal::io {

// Fails if the first bytes show a file that people mistake for an ONNX model. The message starts
// with "it is", says what the file is, and what to do.
absl::Status RefuseForeignFile(const ByteSource& file);
// The same for those that a failed download leaves in place of any file.
absl::Status RefusePlaceholder(const ByteSource& file);

// Whether the first bytes are those of a serialized model, or of one in ONNX's text syntax.
absl::StatusOr<bool> StartsAsBinaryModel(const ByteSource& file);
absl::StatusOr<bool> StartsAsTextModel(const ByteSource& file);

}  // namespace onnxmill::internal::io
