#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace onnxmill::internal::io {

inline bool IsTextPath(std::string_view path) { return path.ends_with(".onnxtxt"); }

// onnx's parser, with a limit on nesting and with the spellings of escapes.h.
absl::Status ParseProtoText(std::string_view text, onnx::ModelProto& model);

}  // namespace onnxmill::internal::io
