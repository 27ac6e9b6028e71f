#include "toolkit/proto/tensor_proto.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "toolkit/base/status.h"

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
  }
  if (type == DataType::kUndefined) return ModelError("it has no element type");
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
  MILL_ASSIGN_OR_RETURN(std::string bytes, tensor.ReadAll());
  if (!typed_fields) {
    proto.set_raw_data(std::move(bytes));
    return absl::OkStatus();
  }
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
