#include "toolkit/tensor/data_type.h"

#include <iterator>

namespace onnxmill::internal {
namespace {

enum class Family { kOther, kFloat, kSigned, kUnsigned };

struct Traits {
  std::string_view name;
  int bits;
  int first_ir_version;
  Family family = Family::kOther;
};

constexpr Traits kTraits[] = {
    {"undefined", 0, 3},
    {"float", 32, 3, Family::kFloat},
    {"uint8", 8, 3, Family::kUnsigned},
    {"int8", 8, 3, Family::kSigned},
    {"uint16", 16, 3, Family::kUnsigned},
    {"int16", 16, 3, Family::kSigned},
    {"int32", 32, 3, Family::kSigned},
    {"int64", 64, 3, Family::kSigned},
    {"string", 0, 3},
    {"bool", 8, 3},
    {"float16", 16, 3, Family::kFloat},
    {"double", 64, 3, Family::kFloat},
    {"uint32", 32, 3, Family::kUnsigned},
    {"uint64", 64, 3, Family::kUnsigned},
    {"complex64", 64, 3},
    {"complex128", 128, 3},
    {"bfloat16", 16, 4, Family::kFloat},
    {"float8e4m3fn", 8, 9},
    {"float8e4m3fnuz", 8, 9},
    {"float8e5m2", 8, 9},
    {"float8e5m2fnuz", 8, 9},
    {"uint4", 4, 10},
    {"int4", 4, 10},
    {"float4e2m1", 4, 11},
    {"float8e8m0", 8, 12},
    {"uint2", 2, 13},
    {"int2", 2, 13},
    {"float6e2m3", 6, 14},
    {"float6e3m2", 6, 14},
};

const Traits& TraitsOf(DataType type) {
  const auto index = static_cast<size_t>(type);
  return kTraits[index < std::size(kTraits) ? index : 0];
}

}  // namespace

std::string_view TypeName(DataType type) { return TraitsOf(type).name; }
int BitWidth(DataType type) { return TraitsOf(type).bits; }
int FirstIrVersion(DataType type) { return TraitsOf(type).first_ir_version; }
bool IsFloat(DataType type) { return TraitsOf(type).family == Family::kFloat; }
bool IsSigned(DataType type) { return TraitsOf(type).family == Family::kSigned; }
bool IsHalf(DataType type) { return type == DataType::kFloat16 || type == DataType::kBfloat16; }

bool IsNumber(DataType type) { return IsFloat(type) || IsInteger(type) || type == DataType::kBool; }

bool IsInteger(DataType type) {
  return IsSigned(type) || TraitsOf(type).family == Family::kUnsigned;
}

std::optional<int64_t> CheckedElementCount(std::span<const int64_t> dims) {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t dim : dims) {
    empty |= dim == 0;
    if (dim == 0) continue;
    if (dim < 0 || __builtin_mul_overflow(product, dim, &product) || product >= int64_t{1} << 56) {
      return std::nullopt;
    }
  }
  return empty ? 0 : product;
}

int64_t ElementCount(std::span<const int64_t> dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) product *= dim;
  return product;
}

int64_t PackedBytes(DataType type, int64_t count) { return (count * BitWidth(type) + 7) / 8; }

}  // namespace onnxmill::internal
