#include "io/text/escapes.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal::io {
namespace {

constexpr std::string_view kEscapePrefix = "esc__";

template <typename Float>
struct Layout {
  using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
  static constexpr Bits kMantissa = (Bits{1} << (std::numeric_limits<Float>::digits - 1)) - 1;
  static constexpr Bits kQuiet = kMantissa / 2 + 1;
};

bool IsReserved(std::string_view name) {
  for (int type = 1; TypeName(static_cast<DataType>(type)) != "undefined"; ++type) {
    if (name == TypeName(static_cast<DataType>(type))) return true;
  }
  for (const std::string_view keyword :
       {"map", "opaque", "optional", "seq", "sparse_tensor", "undefined"}) {
    if (name == keyword) return true;
  }
  // The parser takes "inf_1" for a number too.
  const std::string word = absl::AsciiStrToLower(name.substr(0, name.find('_')));
  return word == "inf" || word == "infinity" || word == "nan";
}

template <typename Float>
std::string Spell(Float value) {
  if (std::isnan(value)) {
    const auto mantissa =
        std::bit_cast<typename Layout<Float>::Bits>(value) & Layout<Float>::kMantissa;
    std::string text = std::signbit(value) ? "-nan" : "nan";
    if (mantissa != Layout<Float>::kQuiet) absl::StrAppend(&text, "(0x", absl::Hex(mantissa), ")");
    return text;
  }
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

}  // namespace

bool IsBareName(std::string_view name) {
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, in_word) &&
         !IsReserved(name);
}

std::string EscapeName(std::string_view name) {
  if (IsBareName(name) && !name.starts_with(kEscapePrefix)) return std::string(name);
  std::string escaped(kEscapePrefix);
  for (const char c : name) {
    if (absl::ascii_isalnum(c)) {
      escaped += c;
    } else {
      absl::StrAppend(&escaped, "_", absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
    }
  }
  return escaped;
}

void UnescapeName(std::string& name) {
  if (!name.starts_with(kEscapePrefix)) return;
  std::string plain;
  for (size_t i = kEscapePrefix.size(); i < name.size(); ++i) {
    auto byte = static_cast<uint8_t>(name[i]);
    if (byte == '_' && i + 2 < name.size()) {
      std::from_chars(&name[i + 1], &name[i + 1] + 2, byte, 16);
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  if (EscapeName(plain) == name) name = std::move(plain);
}

std::string FloatLiteral(float value) { return Spell(value); }
std::string FloatLiteral(double value) { return Spell(value); }

template <typename Float>
Float ParseFloatLiteral(std::string_view literal) {
  using Bits = Layout<Float>::Bits;
  const bool negative = absl::ConsumePrefix(&literal, "-");
  Float value = 0;
  if (absl::ConsumePrefix(&literal, "nan(0x")) {
    Bits mantissa = 0;
    std::from_chars(literal.begin(), literal.end(), mantissa, 16);
    mantissa &= Layout<Float>::kMantissa;
    value = std::bit_cast<Float>(std::bit_cast<Bits>(std::numeric_limits<Float>::infinity()) |
                                 (mantissa != 0 ? mantissa : Layout<Float>::kQuiet));
  } else {
    absl::from_chars(literal.begin(), literal.end(), value);
  }
  return negative ? -value : value;
}

template float ParseFloatLiteral(std::string_view);
template double ParseFloatLiteral(std::string_view);

}  // namespace onnxmill::internal::io
