#include "io/text.h"

#include "io/text/parser.h"
#include "io/text/printer.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"
#include "toolkit/proto/from_proto.h"
#include "toolkit/proto/tensor_proto.h"
#include "toolkit/proto/to_proto.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kMostShownElements = 32;

bool IsShown(const Tensor& tensor) {
  return (tensor.buffer() || tensor.strings()) && tensor.element_count() <= kMostShownElements;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> ParseModelText(std::string_view text) {
  onnx::ModelProto proto;
  MILL_RETURN_IF_ERROR(io::ParseProtoText(text, proto));
  return ModelFromProto(proto);
}

absl::StatusOr<std::string> ModelToText(const Model& model, bool with_weights) {
  const auto put_tensor = [&](const TensorSite& site, onnx::TensorProto& proto) {
    const Tensor& tensor = site.stored.tensor;
    if (with_weights || IsShown(tensor)) return PutElements(tensor, /*typed_fields=*/true, proto);
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    onnx::StringStringEntryProto& entry = *proto.add_external_data();
    entry.set_key("left out");
    entry.set_value(FormatByteSize(tensor.byte_size()));
    return absl::OkStatus();
  };
  onnx::ModelProto proto;
  MILL_RETURN_IF_ERROR(ModelToProto(model, put_tensor, proto));
  io::PrintedModel printed = io::PrintProtoText(proto);
  if (with_weights) MILL_RETURN_IF_ERROR(printed.completeness);
  return std::move(printed.text);
}

}  // namespace onnxmill::internal
