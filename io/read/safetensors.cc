#include "io/read/safetensors.h"

#include <algorithm>

#include "io/read/foreign_file.h"
#include "nlohmann/json.hpp"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

using enum DataType;
constexpr std::pair<DataType, std::string_view> kLabels[] = {
    {kBool, "BOOL"},          {kUint8, "U8"},          {kInt8, "I8"},
    {kUint16, "U16"},         {kInt16, "I16"},         {kUint32, "U32"},
    {kInt32, "I32"},          {kUint64, "U64"},        {kInt64, "I64"},
    {kFloat16, "F16"},        {kBfloat16, "BF16"},     {kFloat, "F32"},
    {kDouble, "F64"},         {kComplex64, "C64"},     {kFloat8E4M3FN, "F8_E4M3"},
    {kFloat8E5M2, "F8_E5M2"}, {kFloat8E8M0, "F8_E8M0"}};

absl::StatusOr<Tensor> ReadEntry(const nlohmann::json& entry, ByteRange data) {
  const auto label = entry.at("dtype").get<std::string>();
  const auto* known =
      std::ranges::find_if(kLabels, [&](const auto& it) { return it.second == label; });
  if (known == std::end(kLabels)) return ModelError("we don't know its type, ", label);
  auto dims = entry.at("shape").get<Dims>();
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<int64_t, int64_t>>();
  const std::optional<int64_t> count = CheckedElementCount(dims);
  if (!count || begin < 0 || end < begin || end - begin != PackedBytes(known->first, *count))
    return ModelError("its shape does not suit its offsets");
  if (end > data.source->size() - data.offset)
    return ModelError("it ends past the end of the file; download or copy that again");
  data.offset += begin;
  return Tensor::FromRange(known->first, std::move(dims), std::move(data), end - begin);
}

}  // namespace

std::string_view SafetensorsLabel(DataType type) {
  const auto* known =
      std::ranges::find_if(kLabels, [&](const auto& it) { return it.first == type; });
  return known == std::end(kLabels) ? "" : known->second;
}

absl::StatusOr<std::map<std::string, Tensor>> ReadSafetensors(
    const std::shared_ptr<const ByteSource>& file) {
  MILL_RETURN_IF_ERROR(RefusePlaceholder(*file));
  int64_t length = 0;
  constexpr int64_t kStart = sizeof length;
  if (file->size() >= kStart) MILL_RETURN_IF_ERROR(file->ReadAt(0, kStart, &length));
  if (length <= 0 || length > std::min(kLargestSafetensorsHeader, file->size() - kStart))
    return ModelError("it is truncated, or not a safetensors file");
  std::string text(length, '\0');
  MILL_RETURN_IF_ERROR(file->ReadAt(kStart, length, text.data()));
  try {
    std::map<std::string, Tensor> tensors;
    const auto header = nlohmann::json::parse(text);
    for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
      if (name == "__metadata__") continue;
      absl::StatusOr<Tensor> tensor = ReadEntry(entry, {file, kStart + length});
      MILL_RETURN_IF_ERROR(InContext(absl::StrCat("tensor '", name, "'"), tensor.status()));
      tensors[name] = *std::move(tensor);
    }
    return tensors;
  } catch (const nlohmann::json::exception& error) {
    return ModelError("its header is damaged: ", error.what());
  }
}

}  // namespace onnxmill::internal::io
