#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "io/wire/wire.h"
#include "onnx/onnx_pb.h"
#include "toolkit/ir/attribute.h"

namespace onnxmill::internal::io {

// Reads a serialized model of any size without its weights. Protobuf parses the structure, a little
// at a time; a tensor's large payload stays where it is, and the tensor is marked as external.
class ModelReader {
 public:
  explicit ModelReader(std::shared_ptr<const ByteSource> source);

  absl::Status Read(onnx::ModelProto& model);

  // Whether Read left the elements of this tensor behind, and a handle for them.
  static bool WasLeftBehind(const onnx::TensorProto& proto);
  absl::StatusOr<StoredTensor> Resolve(const onnx::TensorProto& proto);
  // Fails if a payload was left behind in a place where the IR has no tensor, and would be lost.
  absl::Status CheckAllResolved() const;

 private:
  struct Span {
    int64_t start;
    int64_t end;
  };

  absl::Status ReadMessage(Span span, google::protobuf::Message& message, int depth);
  absl::Status ReadApart(const WireField& field, google::protobuf::Message& message, int depth);
  absl::Status Merge(Span span, google::protobuf::Message& message, int depth);
  // A field whose number is 0 stands for none.
  absl::StatusOr<WireField> FindLargePayload(Span tensor);
  absl::Status LeaveBehind(const WireField& payload, onnx::TensorProto& tensor);

  std::shared_ptr<const ByteSource> source_;
  WireCursor cursor_;
  bool in_training_info_ = false;
  std::vector<WireField> payloads_;
  size_t resolved_count_ = 0;
};

}  // namespace onnxmill::internal::io
