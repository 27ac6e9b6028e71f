#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Supplies `tensor`, and optionally `typed_fields`, for a proto whose data_location is EXTERNAL.
using ExternalTensorResolver =
    absl::FunctionRef<absl::StatusOr<StoredTensor>(const onnx::TensorProto&)>;

// Builds the IR, emptying `proto` as it goes; the proto may be larger than protobuf can serialize.
// Nodes that are out of order are sorted. Undefined or repeated names, cycles and tensors of the
// wrong size are errors. ModelToProto gives every field back.
absl::StatusOr<std::unique_ptr<Model>> ModelFromProto(onnx::ModelProto& proto,
                                                      ExternalTensorResolver resolve);
// For a proto that holds all its tensors.
absl::StatusOr<std::unique_ptr<Model>> ModelFromProto(onnx::ModelProto& proto);

}  // namespace onnxmill::internal
