#include "runtime/worker/values.h"

#include <algorithm>
#include <string>

namespace onnxmill::internal {
namespace {

void Skip(Channel& channel, size_t count) {
  char unused[4096];
  for (; count > 0; count -= std::min(count, sizeof unused))
    channel.GetBytes(unused, std::min(count, sizeof unused));
}

}  // namespace

size_t ValueCodec::Layout::element_count() const {
  size_t count = 1;
  for (const int64_t size : dims) count *= size;
  return count;
}

OrtOwned<OrtValue> ValueCodec::Get(Channel& channel) const {
  const Layout layout{static_cast<ONNXTensorElementDataType>(channel.GetInt()), channel.GetInts()};
  if (layout.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    const std::vector<std::string> strings = channel.GetTexts();
    OrtOwned<OrtValue> tensor = Allocate(layout);
    for (size_t i = 0; i < strings.size(); ++i)
      ort_.Check(ort_.api->FillStringTensorElement(tensor.get(), strings[i].c_str(), i));
    return tensor;
  }
  const size_t size = ByteSize(layout);
  try {
    OrtOwned<OrtValue> tensor = Allocate(layout);
    if (size > 0) channel.GetBytes(DataOf(tensor.get()), size);
    return tensor;
  } catch (const Refusal&) {
    Skip(channel, size);
    throw;
  }
}

OrtOwned<OrtValue> ValueCodec::MakeSequence(const std::vector<OrtOwned<OrtValue>>& items) const {
  std::vector<const OrtValue*> pointers;
  for (const OrtOwned<OrtValue>& item : items) pointers.push_back(item.get());
  OrtValue* sequence = nullptr;
  ort_.Check(
      ort_.api->CreateValue(pointers.data(), pointers.size(), ONNX_TYPE_SEQUENCE, &sequence));
  return {sequence, ort_.api->ReleaseValue};
}

bool ValueCodec::Flatten(OrtOwned<OrtValue> value, std::vector<OrtOwned<OrtValue>>& tensors) const {
  const OrtApi& api = *ort_.api;
  int has_value = 0;
  if (value) ort_.Check(api.HasValue(value.get(), &has_value));
  if (!has_value) return false;
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  ort_.Check(api.GetValueType(value.get(), &kind));
  if (kind == ONNX_TYPE_TENSOR) {
    const size_t type = LayoutOf(value.get()).type;
    if (type == 0 || type >= widths_.size()) throw Refusal("its element type can't be read");
    tensors.push_back(std::move(value));
    return true;
  }
  size_t count = 0;
  ort_.Check(api.GetValueCount(value.get(), &count));
  for (size_t i = 0; i < count; ++i) {
    OrtValue* item = nullptr;
    ort_.Check(api.GetValue(value.get(), static_cast<int>(i), ort_.allocator, &item));
    Flatten({item, api.ReleaseValue}, tensors);
  }
  return false;
}

void ValueCodec::Put(OrtValue* tensor, Channel& channel) const {
  const Layout layout = LayoutOf(tensor);
  channel.PutInt(layout.type);
  channel.PutInts(layout.dims);
  if (layout.type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    if (const size_t size = ByteSize(layout); size > 0) channel.PutBytes(DataOf(tensor), size);
    return;
  }
  std::vector<std::string> strings(layout.element_count());
  for (size_t i = 0; i < strings.size(); ++i) {
    size_t length = 0;
    ort_.Check(ort_.api->GetStringTensorElementLength(tensor, i, &length));
    strings[i].resize(length);
    ort_.Check(ort_.api->GetStringTensorElement(tensor, length, i, strings[i].data()));
  }
  channel.PutTexts(strings);
}

ValueCodec::Layout ValueCodec::LayoutOf(const OrtValue* tensor) const {
  const OrtApi& api = *ort_.api;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  ort_.Check(api.GetTensorTypeAndShape(tensor, &info));
  const OrtOwned<OrtTensorTypeAndShapeInfo> owner(info, api.ReleaseTensorTypeAndShapeInfo);
  Layout layout;
  size_t rank = 0;
  ort_.Check(api.GetTensorElementType(info, &layout.type));
  ort_.Check(api.GetDimensionsCount(info, &rank));
  layout.dims.resize(rank);
  ort_.Check(api.GetDimensions(info, layout.dims.data(), rank));
  return layout;
}

size_t ValueCodec::ByteSize(const Layout& layout) const {
  return (layout.element_count() * widths_[layout.type] + 7) / 8;
}

OrtOwned<OrtValue> ValueCodec::Allocate(const Layout& layout) const {
  OrtValue* tensor = nullptr;
  ort_.Check(ort_.api->CreateTensorAsOrtValue(ort_.allocator, layout.dims.data(),
                                              layout.dims.size(), layout.type, &tensor));
  return {tensor, ort_.api->ReleaseValue};
}

void* ValueCodec::DataOf(OrtValue* tensor) const {
  void* data = nullptr;
  ort_.Check(ort_.api->GetTensorMutableData(tensor, &data));
  return data;
}

}  // namespace onnxmill::internal
