#include "io/text/parser.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "io/text/escapes.h"
#include "io/wire/proto_walk.h"
#include "onnx/defs/parser.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

// Two for each of 31 subgraphs, and some for what the innermost holds.
constexpr int kMostOpenBrackets = 72;
constexpr size_t kLongestMessage = 300;

// The length of the string, comment, word or number that `text` starts with, else 1.
size_t TokenLength(std::string_view text) {
  size_t end = 1;
  if (text[0] == '#') return std::min(text.find('\n'), text.size());
  if (text[0] == '"') {
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  if (text.starts_with("=>")) return 2;
  if (text.starts_with("nan(0x")) return std::min(text.find(')'), text.size() - 1) + 1;
  if (!absl::ascii_isalnum(text[0]) && text[0] != '_') return 1;
  const bool number = absl::ascii_isdigit(text[0]);
  for (; end < text.size(); ++end) {
    const char c = text[end];
    const bool in_number = c == '.' || (c == '-' && absl::ascii_tolower(text[end - 1]) == 'e');
    if (!absl::ascii_isalnum(c) && c != '_' && !(number && in_number)) break;
  }
  return end;
}

// onnx's parser has no spelling for a NaN's payload. Each such literal is replaced by a normal
// number that the text does not have, and put back afterwards.
class StandIns {
 public:
  absl::StatusOr<std::string> Substitute(std::string_view text) {
    MILL_RETURN_IF_ERROR(Survey(text));
    std::string result;
    absl::flat_hash_map<std::string_view, float> chosen;
    const char* copied = text.begin();
    for (const std::string_view literal : unreadable_) {
      const auto [entry, is_new] = chosen.try_emplace(literal);
      if (is_new) {
        while (taken_.contains(std::bit_cast<float>(next_bits_))) ++next_bits_;
        entry->second = std::bit_cast<float>(next_bits_++);
        literals_[entry->second] = literal;
      }
      absl::StrAppend(&result, std::string_view(copied, literal.begin()),
                      FloatLiteral(double{entry->second}));
      copied = literal.end();
    }
    result.append(copied, text.end());
    return result;
  }

  template <typename Float>
  Float Restore(Float value) const {
    const auto found = literals_.find(std::abs(value));
    if (found == literals_.end()) return value;
    const auto magnitude = ParseFloatLiteral<Float>(found->second);
    return value < 0 ? -magnitude : magnitude;
  }

 private:
  // Every stand-in is smaller.
  static constexpr double kTiny = 1e-20;

  absl::Status Survey(std::string_view text) {
    int open_brackets = 0;
    while (!text.empty()) {
      const std::string_view token = text.substr(0, TokenLength(text));
      text.remove_prefix(token.size());
      if (std::string_view("([{<").find(token[0]) != std::string_view::npos) ++open_brackets;
      if (std::string_view(")]}>").find(token[0]) != std::string_view::npos) --open_brackets;
      if (open_brackets > kMostOpenBrackets) {
        return ModelError("its subgraphs or types are nested too deeply: ONNX's readers stop at ",
                          "31 levels of subgraphs");
      }
      if (!absl::ascii_isdigit(token[0]) && !token.starts_with("nan(")) continue;
      const auto value = ParseFloatLiteral<double>(token);
      if (std::isnan(value)) {
        unreadable_.push_back(token);
      } else if (value < kTiny) {
        taken_.insert(ParseFloatLiteral<float>(token));
      }
    }
    return absl::OkStatus();
  }

  std::vector<std::string_view> unreadable_;
  absl::flat_hash_set<float> taken_;
  uint32_t next_bits_ = std::bit_cast<uint32_t>(2 * FLT_MIN);
  absl::flat_hash_map<double, std::string_view> literals_;
};

class Unescaper {
 public:
  explicit Unescaper(const StandIns& stand_ins) : stand_ins_(stand_ins) {}

  // The parser sets what is empty, too; an exported model would not have it.
  void operator()(onnx::NodeProto& node) const {
    UnescapeName(*node.mutable_op_type());
    UnescapeName(*node.mutable_domain());
    if (node.domain().empty()) node.clear_domain();
    if (node.has_overload()) UnescapeName(*node.mutable_overload());
  }
  void operator()(onnx::AttributeProto& attribute) const {
    UnescapeName(*attribute.mutable_name());
    if (attribute.has_g()) UnescapeName(*attribute.mutable_g()->mutable_name());
    if (attribute.has_t()) UnescapeName(*attribute.mutable_t()->mutable_name());
    if (attribute.has_f()) attribute.set_f(stand_ins_.Restore(attribute.f()));
    for (float& value : *attribute.mutable_floats()) value = stand_ins_.Restore(value);
  }
  void operator()(onnx::TensorProto& tensor) const {
    if (tensor.name().empty()) tensor.clear_name();
    for (float& value : *tensor.mutable_float_data()) value = stand_ins_.Restore(value);
    for (double& value : *tensor.mutable_double_data()) value = stand_ins_.Restore(value);
  }
  void operator()(const google::protobuf::Message& /*other*/) const {}

 private:
  const StandIns& stand_ins_;
};

// onnx quotes the whole line, which may hold a whole tensor.
std::string OnOneLine(const std::string& message) {
  std::string line = absl::StrReplaceAll(
      message, {{"[ParseError at position ", ""}, {")]\nError context:", ") in:"}, {"\n", " "}});
  if (line.size() > kLongestMessage) {
    line.replace(kLongestMessage / 2, line.size() - kLongestMessage, " ... ");
  }
  return line;
}

}  // namespace

absl::Status ParseProtoText(std::string_view text, onnx::ModelProto& model) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (absl::StripAsciiWhitespace(text).empty()) return ModelError("it is empty");
  StandIns stand_ins;
  MILL_ASSIGN_OR_RETURN(const std::string readable, stand_ins.Substitute(text));
  const auto status = onnx::OnnxParser::Parse(model, readable);
  if (!status.IsOK())
    return ModelError("it is not in ONNX's text syntax ", OnOneLine(status.ErrorMessage()));
  ForEachPart(model, Unescaper(stand_ins));
  return absl::OkStatus();
}

}  // namespace onnxmill::internal::io
