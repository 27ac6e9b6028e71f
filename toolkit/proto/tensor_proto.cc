#include "toolkit/proto/tensor_proto.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "google/protobuf/unknown_field_set.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/opaque_field.h"
#include "toolkit/proto/six_bits.h"

namespace onnxmill::internal {
namespace {

// Calls `visit` with the repeated field that ONNX assigns to `type`, and with the bytes of
// raw_data that one entry stands for.
template <typename Visit>
void WithTypedField(DataType type, onnx::TensorProto& proto, Visit visit) {
  switch (type) {
    case DataType::kFloat:
    case DataType::kComplex64:
      return visit(*proto.mutable_float_data(), 4);
    case DataType::kDouble:
    case DataType::kComplex128:
      return visit(*proto.mutable_double_data(), 8);
    case DataType::kInt64:
      return visit(*proto.mutable_int64_data(), 8);
    case DataType::kUint32:
    case DataType::kUint64:
      return visit(*proto.mutable_uint64_data(), BitWidth(type) / 8);
    default:
      return visit(*proto.mutable_int32_data(), std::max(1, BitWidth(type) / 8));
  }
}

// Moves the typed field out of a tensor whose type we don't know.
absl::StatusOr<Tensor> TakeOpaqueField(DataType type, Dims dims, onnx::TensorProto& proto) {
  onnx::TensorProto elements;
  elements.mutable_float_data()->Swap(proto.mutable_float_data());
  elements.mutable_double_data()->Swap(proto.mutable_double_data());
  elements.mutable_int32_data()->Swap(proto.mutable_int32_data());
  elements.mutable_int64_data()->Swap(proto.mutable_int64_data());
  elements.mutable_uint64_data()->Swap(proto.mutable_uint64_data());
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(elements.SerializeAsString()) || fields.field_count() > 1)
    return ModelError("its elements are given twice");
  if (fields.empty()) return Tensor::FromBytes(type, std::move(dims), "");
  const std::string_view packed = fields.field(0).length_delimited();
  return OpaqueField::Wrap(
      type, std::move(dims), fields.field(0).number(),
      Tensor::FromBytes(DataType::kUint8, {std::ssize(packed)}, std::string(packed)));
}

absl::Status PutOpaqueField(const OpaqueField& field, onnx::TensorProto& proto) {
  MILL_ASSIGN_OR_RETURN(const std::string packed, field.packed().ReadAll());
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(field.number(), packed);
  std::string serialized;
  if (fields.SerializeToString(&serialized) && proto.MergeFromString(serialized))
    return absl::OkStatus();
  return ModelError("the elements of tensor '", proto.name(), "' are damaged");
}

}  // namespace

absl::StatusOr<Dims> DimsOf(const onnx::TensorProto& proto) {
  Dims dims(proto.dims().begin(), proto.dims().end());
  if (CheckedElementCount(dims)) return dims;
  return ModelError("its dimensions [", absl::StrJoin(dims, ","), "] are negative or overflow");
}

absl::StatusOr<StoredTensor> TakeElements(onnx::TensorProto& proto) {
  MILL_ASSIGN_OR_RETURN(Dims dims, DimsOf(proto));
  const auto type = static_cast<DataType>(proto.data_type());
  const int64_t count = ElementCount(dims);
  StoredTensor result{.typed_fields = !proto.has_raw_data()};
  if (type == DataType::kString) {
    if (proto.string_data_size() != count) {
      return ModelError("it has ", proto.string_data_size(), " strings, but its shape needs ",
                        count);
    }
    auto& strings = *proto.mutable_string_data();
    result.tensor = Tensor::FromStrings(
        std::move(dims), {std::move_iterator(strings.begin()), std::move_iterator(strings.end())});
    proto.clear_string_data();
    return result;
  }

  if (type == DataType::kUndefined) return ModelError("it has no element type");
  if (BitWidth(type) == 0 && result.typed_fields) {
    MILL_ASSIGN_OR_RETURN(result.tensor, TakeOpaqueField(type, std::move(dims), proto));
    return result;
  }

  std::string bytes;
  if (proto.has_raw_data()) {
    bytes = std::move(*proto.mutable_raw_data());
    proto.clear_raw_data();
  } else {
    WithTypedField(type, proto, [&](auto& field, size_t width) {
      bytes.resize(field.size() * width);
      for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * width], &field[i], width);
      std::remove_reference_t<decltype(field)>().Swap(&field);
    });
    if (HasSixBits(type)) {
      if (std::ssize(bytes) != count)
        return ModelError("it has ", bytes.size(), " elements, but its shape needs ", count);
      bytes = PackSixBits(bytes);
    }
  }
  if (BitWidth(type) != 0 && std::ssize(bytes) != PackedBytes(type, count)) {
    return ModelError("it holds ", bytes.size(), " bytes, but ", TypeName(type), "[",
                      absl::StrJoin(dims, ","), "] needs ", PackedBytes(type, count));
  }
  result.tensor = Tensor::FromBytes(type, std::move(dims), std::move(bytes));
  return result;
}

void PutTypeAndDims(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());
}

absl::Status PutElements(const Tensor& tensor, bool typed_fields, onnx::TensorProto& proto) {
  PutTypeAndDims(tensor, proto);
  if (const auto* strings = tensor.strings()) {
    proto.mutable_string_data()->Assign(strings->begin(), strings->end());
    return absl::OkStatus();
  }
  if (const OpaqueField* field = OpaqueField::Of(tensor)) return PutOpaqueField(*field, proto);
  MILL_ASSIGN_OR_RETURN(std::string bytes, tensor.ReadAll());
  if (!typed_fields || (BitWidth(tensor.type()) == 0 && !bytes.empty())) {
    proto.set_raw_data(std::move(bytes));
    return absl::OkStatus();
  }
  if (HasSixBits(tensor.type())) bytes = UnpackSixBits(bytes, tensor.element_count());
  WithTypedField(tensor.type(), proto, [&](auto& field, size_t width) {
    for (size_t offset = 0; offset < bytes.size(); offset += width) {
      typename std::remove_reference_t<decltype(field)>::value_type entry = 0;
      const bool negative = IsSigned(tensor.type()) && (bytes[offset + width - 1] & 0x80) != 0;
      if (negative) std::memset(&entry, 0xff, sizeof entry);
      std::memcpy(&entry, &bytes[offset], width);
      field.Add(entry);
    }
  });
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
