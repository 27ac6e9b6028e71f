#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace onnxmill::internal::io {

// onnx's parser, with a limit on nesting and with the spellings of escapes.h.
absl::Status ParseProtoText(std::string_view text, onnx::ModelProto& model);

}  // namespace onnxmill::internal::io
