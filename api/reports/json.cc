#include "api/reports/json.h"

#include <cmath>
#include <set>
#include <tuple>

#include "nlohmann/json.hpp"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// Copying and destroying a value recurse.
constexpr int kMaxDepth = 64;

// Windows PowerShell writes UTF-16. Outside strings JSON is ASCII, and inside them it has escapes.
std::string FromUtf16(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xfe\xff") || bytes.starts_with('\0');
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const int unit = static_cast<uint8_t>(bytes[i + !is_big_endian]) << 8 |
                     static_cast<uint8_t>(bytes[i + is_big_endian]);
    if (unit < 0x80) text += static_cast<char>(unit);
    if (unit >= 0x80 && unit != 0xfeff)
      absl::StrAppend(&text, "\\u", absl::Hex(unit, absl::kZeroPad4));
  }
  return text;
}

}  // namespace

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view value) : Json() { value_->json = value; }
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json Json::Array() {
  Json array;
  array.value_->json = nlohmann::ordered_json::array();
  return array;
}

Json Json::Object() {
  Json object;
  object.value_->json = nlohmann::ordered_json::object();
  return object;
}

Json& Json::Set(std::string_view key, Json value) & {
  value_->json[std::string(key)] = std::move(value.value_->json);
  return *this;
}

void Json::Push(Json value) { value_->json.push_back(std::move(value.value_->json)); }

std::string Json::ToString() const {
  return value_->json.dump(2, ' ', /*ensure_ascii=*/true,
                           nlohmann::ordered_json::error_handler_t::replace) +
         "\n";
}

absl::StatusOr<Json> Json::Parse(std::string_view text) {
  using Event = nlohmann::ordered_json::parse_event_t;
  const bool is_utf16 = text.substr(0, 4).find('\0') != std::string_view::npos;
  const std::string utf8 = is_utf16 ? FromUtf16(text) : std::string(text);
  std::vector<std::set<std::string>> keys;
  std::string problem;
  // The check keeps no values, and a second parse makes them. With a callback, the library searches
  // an array after each object that it keeps there, which takes quadratic time.
  const auto watch = [&](int depth, Event event, nlohmann::ordered_json& parsed) {
    if (depth > kMaxDepth) problem = "it is nested too deeply";
    if (!problem.empty()) return false;
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(parsed.get<std::string>()).second)
      problem = absl::StrCat("an object has the key '", parsed.get<std::string>(), "' twice");
    return event == Event::object_start || event == Event::array_start || event == Event::key;
  };
  Json json;
  try {
    const auto parse = [&](const nlohmann::ordered_json::parser_callback_t& callback) {
      return nlohmann::ordered_json::parse(utf8, callback, /*allow_exceptions=*/true,
                                           /*ignore_comments=*/true);
    };
    std::ignore = parse(watch);
    if (problem.empty()) json.value_->json = parse(nullptr);
  } catch (const nlohmann::ordered_json::exception& error) {
    const std::string_view what = error.what();
    return UsageError("it is not JSON: ", what.substr(what.find("] ") + 2));
  }
  if (!problem.empty()) return UsageError(problem);
  return json;
}

bool Json::is_null() const { return value_->json.is_null(); }
bool Json::is_array() const { return value_->json.is_array(); }
bool Json::is_object() const { return value_->json.is_object(); }

std::optional<bool> Json::boolean() const {
  return value_->json.is_boolean() ? std::optional(value_->json.get<bool>()) : std::nullopt;
}

std::optional<int64_t> Json::integer() const {
  const std::optional<double> value = number();
  if (!value || *value != std::floor(*value) || std::abs(*value) >= 0x1p63) return std::nullopt;
  return value_->json.get<int64_t>();
}

std::optional<double> Json::number() const {
  return value_->json.is_number() ? std::optional(value_->json.get<double>()) : std::nullopt;
}

std::optional<std::string> Json::string() const {
  return value_->json.is_string() ? std::optional(value_->json.get<std::string>()) : std::nullopt;
}

std::vector<Json> Json::items() const {
  std::vector<Json> all(is_array() ? value_->json.size() : 0);
  for (size_t i = 0; i < all.size(); ++i) all[i].value_->json = value_->json[i];
  return all;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> all;
  if (!is_object()) return all;
  for (auto member = value_->json.begin(); member != value_->json.end(); ++member)
    all.emplace_back(member.key(), Json()).second.value_->json = member.value();
  return all;
}

Json Json::operator[](std::string_view key) const {
  Json member;
  const auto found = value_->json.find(std::string(key));
  if (found != value_->json.end()) member.value_->json = *found;
  return member;
}

Json ArrayOf(const std::vector<std::string>& strings) {
  return ArrayOf(strings, [](const std::string& text) { return Json(text); });
}

std::vector<std::string> StringsOf(const Json& array) {
  std::vector<std::string> strings;
  for (const Json& item : array.items()) strings.push_back(item.string().value_or(""));
  return strings;
}

}  // namespace onnxmill::internal
