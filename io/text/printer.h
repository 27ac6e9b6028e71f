#pragma once

#include <string>

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace onnxmill::internal::io {

struct PrintedModel {
  std::string text;
  // An error if the syntax can't express a part of the model; a comment then stands in its place.
  absl::Status completeness;
  // Whether doc strings or properties below the model's own were left out.
  bool dropped_metadata = false;
};

// Unlike onnx's printer, it keeps the bits of floats and any name. Elements must be in typed fields
// or external.
PrintedModel PrintProtoText(const onnx::ModelProto& model);

}  // namespace onnxmill::internal::io
