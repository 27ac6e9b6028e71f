#include "toolkit/tensor/values.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

template <typename Stored, typename Number>
std::optional<std::vector<Number>> Decode(const Tensor& tensor) {
  if (tensor.element_count() > kMaxReadElements) return std::nullopt;
  std::vector<Stored> stored(tensor.element_count());
  if (!tensor.ReadBytes(0, tensor.byte_size(), stored.data()).ok()) return std::nullopt;
  return std::vector<Number>(stored.begin(), stored.end());
}

template <typename Stored, typename Number>
Tensor Encode(DataType type, Dims dims, const std::vector<Number>& values) {
  std::string bytes(values.size() * sizeof(Stored), '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    const auto stored = static_cast<Stored>(values[i]);
    std::memcpy(bytes.data() + i * sizeof stored, &stored, sizeof stored);
  }
  return Tensor::FromBytes(type, std::move(dims), std::move(bytes));
}

// The bits of `value` as an integer of `type`: truncated, saturated, and 0 for NaN.
int64_t NearestInRange(double value, DataType type) {
  if (std::isnan(value)) return 0;
  const int magnitude_bits = BitWidth(type) - (IsSigned(type) ? 1 : 0);
  const uint64_t highest = ~uint64_t{0} >> (64 - magnitude_bits);
  const double limit = std::ldexp(1.0, magnitude_bits);
  if (value >= limit) return static_cast<int64_t>(highest);
  if (value >= 0) return static_cast<int64_t>(static_cast<uint64_t>(value));
  return IsSigned(type) ? static_cast<int64_t>(std::max(value, -limit)) : 0;
}

}  // namespace

std::optional<std::vector<int64_t>> ToInts(const Tensor& tensor) {
  switch (tensor.type()) {
    case DataType::kBool:
    case DataType::kUint8:
      return Decode<uint8_t, int64_t>(tensor);
    case DataType::kInt8:
      return Decode<int8_t, int64_t>(tensor);
    case DataType::kUint16:
      return Decode<uint16_t, int64_t>(tensor);
    case DataType::kInt16:
      return Decode<int16_t, int64_t>(tensor);
    case DataType::kUint32:
      return Decode<uint32_t, int64_t>(tensor);
    case DataType::kInt32:
      return Decode<int32_t, int64_t>(tensor);
    case DataType::kInt64:
      return Decode<int64_t, int64_t>(tensor);
    case DataType::kUint64: {
      auto values = Decode<int64_t, int64_t>(tensor);
      if (values && std::ranges::any_of(*values, [](int64_t v) { return v < 0; })) values.reset();
      return values;
    }
    default:
      return std::nullopt;
  }
}

std::optional<std::vector<double>> ToDoubles(const Tensor& tensor) {
  if (tensor.type() == DataType::kDouble) return Decode<double, double>(tensor);
  if (IsFloat(tensor.type())) return Decode<float, double>(Converted(tensor, DataType::kFloat));
  const auto integers = ToInts(tensor);
  if (!integers) return std::nullopt;
  return std::vector<double>(integers->begin(), integers->end());
}

std::optional<double> ToScalar(const Tensor& tensor) {
  return tensor.element_count() == 1 ? ToUniform(tensor) : std::nullopt;
}

std::optional<double> ToUniform(const Tensor& tensor) {
  // Most tensors show within a few elements that they vary.
  constexpr int64_t kProbed = 16;
  if (const int64_t count = tensor.element_count();
      count > kProbed && BitWidth(tensor.type()) >= 8) {
    if (!ToUniform(Sliced(tensor.Reshaped({count}), 0, 0, kProbed))) return std::nullopt;
  }
  const auto values = ToDoubles(tensor);
  if (!values || values->empty()) return std::nullopt;
  if (std::ranges::count(*values, values->front()) != std::ssize(*values)) return std::nullopt;
  return values->front();
}

Tensor MakeIntTensor(DataType type, Dims dims, const std::vector<int64_t>& values) {
  if (type == DataType::kBool) return Encode<bool>(type, std::move(dims), values);
  switch (BitWidth(type)) {
    case 8:
      return Encode<uint8_t>(type, std::move(dims), values);
    case 16:
      return Encode<uint16_t>(type, std::move(dims), values);
    case 32:
      return Encode<uint32_t>(type, std::move(dims), values);
    default:
      return Encode<int64_t>(type, std::move(dims), values);
  }
}

Tensor MakeTensor(DataType type, Dims dims, const std::vector<double>& values) {
  if (type == DataType::kDouble) return Encode<double>(type, std::move(dims), values);
  if (type == DataType::kBool) return Encode<bool>(type, std::move(dims), values);
  if (!IsFloat(type)) {
    std::vector<int64_t> integers(values.size());
    std::ranges::transform(values, integers.begin(),
                           [&](double value) { return NearestInRange(value, type); });
    return MakeIntTensor(type, std::move(dims), integers);
  }
  Tensor wide = Encode<float>(DataType::kFloat, dims, values);
  if (type == DataType::kFloat) return wide;
  return Tensor::FromBytes(type, std::move(dims), *Converted(wide, type).ReadAll());
}

Tensor MakeScalar(DataType type, double value) { return MakeTensor(type, {}, {value}); }

Tensor MakeInts(const std::vector<int64_t>& values) {
  return MakeIntTensor(DataType::kInt64, {std::ssize(values)}, values);
}

}  // namespace onnxmill::internal
