#include "check/samples/npy.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  size_t size = 0;
  std::string dtype;  // Such as "<f4", or "<U7" for text of up to seven characters.
  bool fortran_order = false;
  std::string shape;
};

// How one element is stored: as `units` numbers or characters of `unit_size` bytes each.
struct Element {
  DataType type;
  int64_t unit_size;
  int64_t units = 1;
};

absl::StatusOr<Header> ParseHeader(std::string_view bytes) {
  static const LazyRE2 kFields = {
      R"('descr': *'([^']+)', *'fortran_order': *(True|False), *'shape': *\(([0-9, ]*)\))"};
  // The magic is followed by the version in two bytes, and the length of the header's text.
  const size_t length_at = kMagic.size() + 2;
  uint32_t length = 0;
  if (!bytes.starts_with(kMagic) || bytes.size() < length_at + sizeof length)
    return ModelError("it is not in NumPy's format; write it with numpy.save");
  const size_t length_size = bytes[kMagic.size()] == 1 ? 2 : 4;
  std::memcpy(&length, &bytes[length_at], length_size);

  Header header{.size = length_at + length_size + length};
  std::string order;
  if (!RE2::PartialMatch(bytes.substr(0, header.size), *kFields, &header.dtype, &order,
                         &header.shape))
    return ModelError("it is not a plain array of numbers or text");
  header.fortran_order = order == "True";
  return header;
}

absl::StatusOr<Element> ElementOf(std::string_view dtype) {
  using enum DataType;
  constexpr std::pair<std::string_view, DataType> kNumbers[] = {
      {"b1", kBool},   {"i1", kInt8},    {"u1", kUint8},  {"i2", kInt16},
      {"u2", kUint16}, {"i4", kInt32},   {"u4", kUint32}, {"i8", kInt64},
      {"u8", kUint64}, {"f2", kFloat16}, {"f4", kFloat},  {"f8", kDouble},
  };
  const std::string_view code = dtype.substr(1);  // Without the byte order.
  for (const auto& [name, type] : kNumbers) {
    if (name == code) return Element{type, PackedBytes(type, 1)};
  }
  const bool is_text = code.starts_with('U') || code.starts_with('S');
  if (int32_t length = 0; is_text && absl::SimpleAtoi(code.substr(1), &length) && length > 0)
    return Element{kString, code.starts_with('U') ? 4 : 1, length};
  if (code.starts_with('O'))
    return ModelError("it holds Python objects; save numbers, or text as array.astype(str)");
  return ModelError("its dtype is '", dtype, "'; save integers, floats, bool or text");
}

absl::StatusOr<std::string> Utf32ToUtf8(std::string_view bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    uint32_t code = 0;
    std::memcpy(&code, &bytes[at], sizeof code);
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    if (is_surrogate || code > 0x10ffff) return ModelError("its text is not valid Unicode");
    constexpr uint32_t kFirstByte[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text += static_cast<char>(kFirstByte[following] | code >> (6 * following));
    while (following-- > 0) text += static_cast<char>(0x80 | (code >> (6 * following) & 0x3f));
  }
  return text;
}

// Where a file in Fortran's order has the element that is at `index` in row-major order.
int64_t FortranIndex(int64_t index, const Dims& dims) {
  int64_t place = 0;
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis])
    place = place * dims[axis] + index % dims[axis];
  return place;
}

absl::StatusOr<Tensor> ToStrings(std::string_view bytes, Element element, Dims dims,
                                 bool fortran_order) {
  const int64_t size = element.unit_size * element.units;
  std::vector<std::string> strings(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(strings); ++i) {
    std::string& text = strings[i];
    text = bytes.substr((fortran_order ? FortranIndex(i, dims) : i) * size, size);
    if (element.unit_size > 1) {
      MILL_ASSIGN_OR_RETURN(text, Utf32ToUtf8(text));
    }
    text.erase(text.find_last_not_of('\0') + 1);  // NumPy pads with zeros.
  }
  return Tensor::FromStrings(std::move(dims), std::move(strings));
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string bytes) {
  MILL_ASSIGN_OR_RETURN(const Header header, ParseHeader(bytes));
  MILL_ASSIGN_OR_RETURN(const Element element, ElementOf(header.dtype));
  Dims dims;
  for (const std::string_view size : absl::StrSplit(header.shape, ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back())) dims.back() = -1;
  }
  bytes.erase(0, header.size);
  const int64_t element_size = element.unit_size * element.units;
  if (std::ssize(bytes) % element_size != 0 ||
      CheckedElementCount(dims) != std::ssize(bytes) / element_size)
    return ModelError("its ", bytes.size(), " bytes don't fit the shape (", header.shape, ")");

  if (header.dtype.starts_with('>')) {
    for (auto unit = bytes.begin(); unit != bytes.end(); unit += element.unit_size)
      std::reverse(unit, unit + element.unit_size);
  }
  if (element.type == DataType::kString)
    return ToStrings(bytes, element, std::move(dims), header.fortran_order);
  if (!header.fortran_order)
    return Tensor::FromBytes(element.type, std::move(dims), std::move(bytes));
  std::ranges::reverse(dims);
  Dims reversal(dims.size());
  std::iota(reversal.rbegin(), reversal.rend(), 0);
  return Transposed(Tensor::FromBytes(element.type, std::move(dims), std::move(bytes)), reversal);
}

}  // namespace onnxmill::internal
