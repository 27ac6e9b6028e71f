#include "check/npz.h"

#include <miniz/miniz.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "io/file_system.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

constexpr uint64_t kInZip64 = 0xffffffff;  // Stands for a value in the entry's extra field.
constexpr uint64_t kMaxDeflateRatio = 1032;

// A slice, cut short at the end of `bytes`.
std::string_view Part(std::string_view bytes, uint64_t offset, uint64_t count = UINT64_MAX) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), count);
}

// A little-endian number. Bytes beyond the end count as zeros.
uint64_t Number(std::string_view bytes, uint64_t offset, int width) {
  uint64_t value = 0;
  Part(bytes, offset, width).copy(reinterpret_cast<char*>(&value), width);
  return value;
}

struct Entry {
  std::string name;
  uint64_t method, checksum, size, stored_size, offset;
};

void ApplyZip64(std::string_view extra, Entry& entry) {
  while (!extra.empty() && Number(extra, 0, 2) != 1) extra = Part(extra, 4 + Number(extra, 2, 2));
  uint64_t at = 4;
  for (uint64_t* field : {&entry.size, &entry.stored_size, &entry.offset}) {
    if (*field == kInZip64) *field = Number(extra, std::exchange(at, at + 8), 8);
  }
}

absl::StatusOr<std::vector<Entry>> ReadDirectory(std::string_view zip) {
  const size_t end = zip.rfind("PK\5\6");
  if (end == std::string_view::npos)
    return ModelError("it is not an .npz file, or is cut short; write it with numpy.savez");
  std::string_view rest = Part(zip, Number(zip, end + 16, 4));
  std::vector<Entry> entries;
  for (uint64_t count = Number(zip, end + 10, 2); count > 0; --count) {
    if (!rest.starts_with("PK\1\2")) return ModelError("its list of arrays is damaged");
    const uint64_t name_length = Number(rest, 28, 2);
    const uint64_t extra_length = Number(rest, 30, 2);
    entries.push_back({.name = std::string(Part(rest, 46, name_length)),
                       .method = Number(rest, 10, 2),
                       .checksum = Number(rest, 16, 4),
                       .size = Number(rest, 24, 4),
                       .stored_size = Number(rest, 20, 4),
                       .offset = Number(rest, 42, 4)});
    ApplyZip64(Part(rest, 46 + name_length, extra_length), entries.back());
    rest = Part(rest, 46 + name_length + extra_length + Number(rest, 32, 2));
  }
  return entries;
}

// Gives fewer bytes, or other ones, if the stream is damaged.
std::string Inflate(std::string_view stored, uint64_t size) {
  std::string bytes(std::min({size, stored.size() * kMaxDeflateRatio, kInZip64}), '\0');
  z_stream stream = {};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(stored.data()));
  stream.avail_in = static_cast<uInt>(stored.size());
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = static_cast<uInt>(bytes.size());
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return "";
  inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  return bytes;
}

absl::StatusOr<std::string> Extract(std::string_view zip, const Entry& entry) {
  if (entry.method != 0 && entry.method != Z_DEFLATED)
    return ModelError("it is neither stored nor deflated");
  const std::string_view local = Part(zip, entry.offset);
  const std::string_view stored =
      Part(local, 30 + Number(local, 26, 2) + Number(local, 28, 2), entry.stored_size);
  std::string bytes = entry.method == 0 ? std::string(stored) : Inflate(stored, entry.size);
  if (bytes.size() != entry.size ||
      crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != entry.checksum)
    return ModelError("it is damaged");
  return bytes;
}

absl::StatusOr<DataType> TypeOf(std::string_view code) {
  using enum DataType;
  constexpr std::pair<std::string_view, DataType> kTypes[] = {
      {"|b1", kBool},   {"|i1", kInt8},    {"|u1", kUint8},  {"<i2", kInt16},
      {"<u2", kUint16}, {"<i4", kInt32},   {"<u4", kUint32}, {"<i8", kInt64},
      {"<u8", kUint64}, {"<f2", kFloat16}, {"<f4", kFloat},  {"<f8", kDouble},
  };
  for (const auto& [name, type] : kTypes) {
    if (name == code) return type;
  }
  return ModelError("its dtype is '", code, "'; save plain, little-endian numbers");
}

absl::StatusOr<Tensor> ParseArray(std::string bytes) {
  static const LazyRE2 kFields = {
      R"('descr': *'([^']*)', *'fortran_order': *(True|False), *'shape': *\(([0-9, ]*)\))"};
  const int length_width = Number(bytes, 6, 1) == 1 ? 2 : 4;
  const uint64_t header_size = 8 + length_width + Number(bytes, 8, length_width);
  std::string code, fortran_order, shape;
  if (!bytes.starts_with("\x93NUMPY") ||
      !RE2::PartialMatch(Part(bytes, 0, header_size), *kFields, &code, &fortran_order, &shape))
    return ModelError("it is not an array of numbers in NumPy's format");
  MILL_ASSIGN_OR_RETURN(const DataType type, TypeOf(code));
  Dims dims;
  for (const std::string_view size : absl::StrSplit(shape, ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back())) dims.back() = -1;
  }
  bytes.erase(0, header_size);
  const std::optional<int64_t> count = CheckedElementCount(dims);
  if (!count || PackedBytes(type, *count) != std::ssize(bytes))
    return ModelError("its ", bytes.size(), " bytes don't fit the shape (", shape, ")");
  if (fortran_order == "False") return Tensor::FromBytes(type, std::move(dims), std::move(bytes));

  std::ranges::reverse(dims);
  Dims reversal(dims.size());
  std::iota(reversal.rbegin(), reversal.rend(), 0);
  return Transposed(Tensor::FromBytes(type, std::move(dims), std::move(bytes)), reversal);
}

absl::StatusOr<Tensor> ReadArray(std::string_view zip, const Entry& entry) {
  MILL_ASSIGN_OR_RETURN(std::string bytes, Extract(zip, entry));
  return ParseArray(std::move(bytes));
}

}  // namespace

absl::StatusOr<std::vector<NamedTensor>> ReadNpz(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(const std::string zip, ReadSmallFile(path));
  const absl::StatusOr<std::vector<Entry>> entries = ReadDirectory(zip);
  MILL_RETURN_IF_ERROR(InContext(path, entries.status()));
  std::vector<NamedTensor> arrays;
  for (const Entry& entry : *entries) {
    if (!entry.name.ends_with(".npy")) continue;
    const std::string name = entry.name.substr(0, entry.name.size() - 4);
    const absl::StatusOr<Tensor> array = ReadArray(zip, entry);
    MILL_RETURN_IF_ERROR(InContext(absl::StrCat(path, ": array '", name, "'"), array.status()));
    arrays.push_back({name, *array});
  }
  return arrays;
}

}  // namespace onnxmill::internal
