#pragma once

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "toolkit/ir/attribute.h"

// The elements of a TensorProto that holds them itself.
namespace onnxmill::internal {

// Fails on negative or overflowing dimensions.
absl::StatusOr<Dims> DimsOf(const onnx::TensorProto& proto);

// Moves the elements out of raw_data or the typed field, which must hold as many as the dimensions
// say. Fills in `tensor` and `typed_fields`.
absl::StatusOr<StoredTensor> TakeElements(onnx::TensorProto& proto);

// Reads the whole tensor into the proto: into raw_data, or into the typed field if asked to or if
// it holds strings. One of a type that we don't know goes where it came from. Sets the type and the
// dimensions too.
absl::Status PutElements(const Tensor& tensor, bool typed_fields, onnx::TensorProto& proto);

// Sets the type and the dimensions alone.
void PutTypeAndDims(const Tensor& tensor, onnx::TensorProto& proto);

}  // namespace onnxmill::internal
