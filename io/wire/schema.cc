#include "io/wire/schema.h"

#include <algorithm>
#include <array>

namespace onnxmill::internal::io {

using google::protobuf::Descriptor;
using onnx::TensorProto;

const Descriptor* TensorBearingType(const Descriptor* parent, const WireField& field) {
  static const std::array bearers = {
      onnx::NodeProto::descriptor(),        onnx::AttributeProto::descriptor(),
      onnx::TensorProto::descriptor(),      onnx::GraphProto::descriptor(),
      onnx::FunctionProto::descriptor(),    onnx::SparseTensorProto::descriptor(),
      onnx::TrainingInfoProto::descriptor()};
  const auto* known = field.has_bytes() ? parent->FindFieldByNumber(field.number) : nullptr;
  const Descriptor* type = known ? known->message_type() : nullptr;
  return type && std::ranges::count(bearers, type) != 0 ? type : nullptr;
}

int TypedFieldOf(DataType type) {
  switch (type) {
    case DataType::kFloat:
    case DataType::kComplex64:
      return TensorProto::kFloatDataFieldNumber;
    case DataType::kDouble:
    case DataType::kComplex128:
      return TensorProto::kDoubleDataFieldNumber;
    case DataType::kInt64:
      return TensorProto::kInt64DataFieldNumber;
    case DataType::kUint32:
    case DataType::kUint64:
      return TensorProto::kUint64DataFieldNumber;
    case DataType::kString:
      return TensorProto::kStringDataFieldNumber;
    default:
      return TensorProto::kInt32DataFieldNumber;
  }
}

bool HoldsRawBytes(int field_number) {
  return field_number == TensorProto::kRawDataFieldNumber ||
         field_number == TensorProto::kFloatDataFieldNumber ||
         field_number == TensorProto::kDoubleDataFieldNumber;
}

}  // namespace onnxmill::internal::io
