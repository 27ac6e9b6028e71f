#pragma once

#include <map>

#include "toolkit/base/byte_source.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal::io {

inline constexpr int64_t kLargestSafetensorsHeader = 100'000'000;

// "F32". Empty for a type that the format lacks.
std::string_view SafetensorsLabel(DataType type);

// Reads the header alone.
absl::StatusOr<std::map<std::string, Tensor>> ReadSafetensors(
    const std::shared_ptr<const ByteSource>& file);

}  // namespace onnxmill::internal::io
