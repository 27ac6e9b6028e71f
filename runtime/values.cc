#include "runtime/values.h"

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// Up to this one, ONNX Runtime numbers the types as ONNX does.
constexpr DataType kLastSharedType = DataType::kFloat4E2M1;

absl::StatusOr<Tensor> ReadStrings(const OrtLibrary& ort, const OrtValue* value, Dims dims) {
  std::vector<std::string> strings(ElementCount(dims));
  for (size_t i = 0; i < strings.size(); ++i) {
    size_t length = 0;
    MILL_RETURN_IF_ERROR(ort.Check(ort.api->GetStringTensorElementLength(value, i, &length)));
    strings[i].resize(length);
    MILL_RETURN_IF_ERROR(
        ort.Check(ort.api->GetStringTensorElement(value, length, i, strings[i].data())));
  }
  return Tensor::FromStrings(std::move(dims), std::move(strings));
}

absl::StatusOr<Tensor> ReadTensor(const OrtLibrary& ort, OrtValue* value) {
  const OrtApi& api = *ort.api;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  MILL_RETURN_IF_ERROR(ort.Check(api.GetTensorTypeAndShape(value, &info)));
  const OrtOwned<OrtTensorTypeAndShapeInfo> owner(info, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t rank = 0;
  MILL_RETURN_IF_ERROR(ort.Check(api.GetTensorElementType(info, &element)));
  MILL_RETURN_IF_ERROR(ort.Check(api.GetDimensionsCount(info, &rank)));
  Dims dims(rank);
  MILL_RETURN_IF_ERROR(ort.Check(api.GetDimensions(info, dims.data(), rank)));

  const auto type = static_cast<DataType>(element);
  if (type == DataType::kString) return ReadStrings(ort, value, std::move(dims));
  if (type == DataType::kUndefined || type > kLastSharedType)
    return ModelError("its element type can't be read from ONNX Runtime");
  void* data = nullptr;
  MILL_RETURN_IF_ERROR(ort.Check(api.GetTensorMutableData(value, &data)));
  const int64_t count = ElementCount(dims);
  std::string bytes;
  if (count > 0) bytes.assign(static_cast<const char*>(data), PackedBytes(type, count));
  // ONNX Runtime leaves the unused half of a last byte as it found it.
  if (BitWidth(type) == 4 && count % 2 == 1) bytes.back() &= 0x0f;
  return Tensor::FromBytes(type, std::move(dims), std::move(bytes));
}

}  // namespace

absl::StatusOr<OrtOwned<OrtValue>> ToOrtTensor(const OrtLibrary& ort, const Tensor& tensor) {
  const OrtApi& api = *ort.api;
  if (tensor.type() > kLastSharedType)
    return ModelError("a tensor of ", TypeName(tensor.type()), " can't be fed to ONNX Runtime");
  OrtValue* value = nullptr;
  MILL_RETURN_IF_ERROR(ort.Check(
      api.CreateTensorAsOrtValue(ort.allocator, tensor.dims().data(), tensor.rank(),
                                 static_cast<ONNXTensorElementDataType>(tensor.type()), &value)));
  OrtOwned<OrtValue> owner(value, api.ReleaseValue);
  if (const std::vector<std::string>* strings = tensor.strings()) {
    for (size_t i = 0; i < strings->size(); ++i)
      MILL_RETURN_IF_ERROR(ort.Check(api.FillStringTensorElement(value, (*strings)[i].c_str(), i)));
  } else if (tensor.byte_size() > 0) {
    void* data = nullptr;
    MILL_RETURN_IF_ERROR(ort.Check(api.GetTensorMutableData(value, &data)));
    MILL_RETURN_IF_ERROR(tensor.ReadBytes(0, tensor.byte_size(), data));
  }
  return owner;
}

absl::StatusOr<OrtOwned<OrtValue>> ToOrtSequence(const OrtLibrary& ort,
                                                 std::span<const Tensor> tensors) {
  std::vector<OrtOwned<OrtValue>> owners;
  std::vector<const OrtValue*> items;
  for (const Tensor& tensor : tensors) {
    MILL_ASSIGN_OR_RETURN(OrtOwned<OrtValue> item, ToOrtTensor(ort, tensor));
    items.push_back(owners.emplace_back(std::move(item)).get());
  }
  OrtValue* sequence = nullptr;
  MILL_RETURN_IF_ERROR(
      ort.Check(ort.api->CreateValue(items.data(), items.size(), ONNX_TYPE_SEQUENCE, &sequence)));
  return OrtOwned<OrtValue>(sequence, ort.api->ReleaseValue);
}

absl::Status AppendTensors(const OrtLibrary& ort, OrtValue* value, std::vector<Tensor>& tensors) {
  const OrtApi& api = *ort.api;
  int has_value = 0;
  if (value) MILL_RETURN_IF_ERROR(ort.Check(api.HasValue(value, &has_value)));
  if (!has_value) return absl::OkStatus();
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  MILL_RETURN_IF_ERROR(ort.Check(api.GetValueType(value, &kind)));
  if (kind == ONNX_TYPE_TENSOR) {
    MILL_ASSIGN_OR_RETURN(tensors.emplace_back(), ReadTensor(ort, value));
    return absl::OkStatus();
  }
  size_t count = 0;
  MILL_RETURN_IF_ERROR(ort.Check(api.GetValueCount(value, &count)));
  for (size_t i = 0; i < count; ++i) {
    OrtValue* item = nullptr;
    MILL_RETURN_IF_ERROR(ort.Check(api.GetValue(value, static_cast<int>(i), ort.allocator, &item)));
    const OrtOwned<OrtValue> owner(item, api.ReleaseValue);
    MILL_RETURN_IF_ERROR(AppendTensors(ort, item, tensors));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
