#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace onnxmill::internal {

// The values are those of ONNX's TensorProto.DataType. A file from a newer onnx may hold others.
enum class DataType : int32_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
};

using Dims = std::vector<int64_t>;

// As in ONNX's text syntax: "float", "int64". "undefined" for a type that we don't know.
std::string_view TypeName(DataType type);
// 0 for strings and for types that we don't know.
int BitWidth(DataType type);
// The first IR version that has the type.
int FirstIrVersion(DataType type);

// float, double, float16 and bfloat16: the floats that operators compute in.
bool IsFloat(DataType type);
// float16 and bfloat16.
bool IsHalf(DataType type);
// The integers of 8 to 64 bits.
bool IsInteger(DataType type);
bool IsSigned(DataType type);
// The IsFloat and IsInteger types, and bool.
bool IsNumber(DataType type);

inline constexpr double kLargestFloat16 = 65504;

// The product of `dims`, unless one is negative or the product of the others reaches 2^56.
std::optional<int64_t> CheckedElementCount(std::span<const int64_t> dims);
// The product of dimensions that are known to be sound.
int64_t ElementCount(std::span<const int64_t> dims);
// The size of `count` packed elements.
int64_t PackedBytes(DataType type, int64_t count);

}  // namespace onnxmill::internal
