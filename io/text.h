#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

// ONNX's text syntax, the format of .onnxtxt files.
namespace onnxmill::internal {

// The text must hold its tensors itself; LoadModel also follows references to data files.
absl::StatusOr<std::unique_ptr<Model>> ParseModelText(std::string_view text);

// With weights, the text parses back to the same names, nodes and tensor bits; a model that the
// syntax can't express is an error. Without, nothing is read from disk, and all but small tensors
// show as their type and shape.
absl::StatusOr<std::string> ModelToText(const Model& model, bool with_weights);

}  // namespace onnxmill::internal
