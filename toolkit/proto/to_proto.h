#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "onnx/onnx_pb.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// A tensor and where the model holds it.
struct TensorSite {
  enum class Part { kDense, kSparseValues, kSparseIndices };

  const StoredTensor& stored;
  Part part = Part::kDense;
  // One of these is set: the initializer, or the node whose attribute holds the tensor.
  const Value* initializer = nullptr;
  const Node* node = nullptr;
};

// Supplies the elements, or a reference to them. All other fields are set before the call, and the
// proto stays at its address for the life of the ModelProto.
using TensorExporter = absl::FunctionRef<absl::Status(const TensorSite&, onnx::TensorProto&)>;

// Fills an empty proto, visiting tensors in a fixed order. The result may be larger than protobuf
// can serialize.
absl::Status ModelToProto(const Model& model, TensorExporter export_tensor,
                          onnx::ModelProto& proto);

// One attribute of `node`, with its tensors read into the proto.
absl::Status AttributeToProto(const Attribute& attribute, const Node& node,
                              onnx::AttributeProto& proto);

}  // namespace onnxmill::internal
