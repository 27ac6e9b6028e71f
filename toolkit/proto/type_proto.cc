#include "toolkit/proto/type_proto.h"

namespace onnxmill::internal {
namespace {

template <typename TensorTypeProto>
void ReadTensorType(const TensorTypeProto& proto, Type& type) {
  type.element = static_cast<DataType>(proto.elem_type());
  if (!proto.has_shape()) return;
  type.shape.emplace();
  for (const auto& dim : proto.shape().dim()) {
    type.shape->push_back({dim.has_dim_value() ? std::optional(dim.dim_value()) : std::nullopt,
                           dim.dim_param(), dim.denotation()});
  }
}

template <typename TensorTypeProto>
void WriteTensorType(const Type& type, TensorTypeProto& proto) {
  if (type.element != DataType::kUndefined) proto.set_elem_type(static_cast<int>(type.element));
  if (!type.shape) return;
  onnx::TensorShapeProto& shape = *proto.mutable_shape();
  for (const DeclaredDim& dim : *type.shape) {
    onnx::TensorShapeProto::Dimension& out = *shape.add_dim();
    if (!dim.name.empty()) out.set_dim_param(dim.name);
    if (dim.size) out.set_dim_value(*dim.size);
    if (!dim.denotation.empty()) out.set_denotation(dim.denotation);
  }
}

void WriteModelled(const Type& type, onnx::TypeProto& proto) {
  if (!type.denotation.empty()) proto.set_denotation(type.denotation);
  onnx::TypeProto* inner = nullptr;
  switch (type.kind) {
    case Type::Kind::kTensor:
      return WriteTensorType(type, *proto.mutable_tensor_type());
    case Type::Kind::kSparseTensor:
      return WriteTensorType(type, *proto.mutable_sparse_tensor_type());
    case Type::Kind::kSequence:
      inner = proto.mutable_sequence_type()->mutable_elem_type();
      break;
    case Type::Kind::kOptional:
      inner = proto.mutable_optional_type()->mutable_elem_type();
      break;
    case Type::Kind::kMap:
      proto.mutable_map_type()->set_key_type(static_cast<int>(type.element));
      inner = proto.mutable_map_type()->mutable_value_type();
      break;
    case Type::Kind::kOpaque:
    case Type::Kind::kUnknown:
      return;
  }
  if (!type.inner.empty()) WriteModelled(type.inner[0], *inner);
}

}  // namespace

Type ModelledType(const onnx::TypeProto& proto) {
  Type type;
  type.denotation = proto.denotation();
  if (proto.has_tensor_type()) {
    type.kind = Type::Kind::kTensor;
    ReadTensorType(proto.tensor_type(), type);
  } else if (proto.has_sparse_tensor_type()) {
    type.kind = Type::Kind::kSparseTensor;
    ReadTensorType(proto.sparse_tensor_type(), type);
  } else if (proto.has_sequence_type()) {
    type.kind = Type::Kind::kSequence;
    type.inner.push_back(ModelledType(proto.sequence_type().elem_type()));
  } else if (proto.has_optional_type()) {
    type.kind = Type::Kind::kOptional;
    type.inner.push_back(ModelledType(proto.optional_type().elem_type()));
  } else if (proto.has_map_type()) {
    type.kind = Type::Kind::kMap;
    type.element = static_cast<DataType>(proto.map_type().key_type());
    type.inner.push_back(ModelledType(proto.map_type().value_type()));
  } else if (proto.has_opaque_type()) {
    type.kind = Type::Kind::kOpaque;
  }
  return type;
}

Type TypeFromProto(const onnx::TypeProto& proto) {
  Type type = ModelledType(proto);
  onnx::TypeProto modelled;
  WriteModelled(type, modelled);
  if (modelled.ByteSizeLong() != proto.ByteSizeLong()) type.verbatim = proto.SerializeAsString();
  return type;
}

void TypeToProto(const Type& type, onnx::TypeProto& proto) {
  if (!type.verbatim.empty() && proto.ParseFromString(type.verbatim) &&
      ModelledType(proto) == type) {
    return;
  }
  proto.Clear();
  WriteModelled(type, proto);
}

}  // namespace onnxmill::internal
