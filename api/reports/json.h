#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace onnxmill::internal {

// A JSON value. It wraps nlohmann/json, whose header is too slow to compile in many files.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Json();  // null
  Json(bool value);
  Json(int64_t value);
  Json(int value) : Json(int64_t{value}) {}
  Json(double value);  // null unless finite
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  // NOLINTEND(google-explicit-constructor)
  Json(Json&&) noexcept;
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json Array();
  static Json Object();

  // Keys stay in the order in which they were set.
  Json& Set(std::string_view key, Json value) &;
  Json&& Set(std::string_view key, Json value) && { return std::move(Set(key, std::move(value))); }
  void Push(Json value);

  // Indented, and ended by a newline. Malformed UTF-8 is replaced.
  std::string ToString() const;

  // Takes UTF-8 or UTF-16, with or without a byte order mark, and comments. A key that an object
  // has twice is an error. Errors are ones of usage.
  static absl::StatusOr<Json> Parse(std::string_view text);

  bool is_null() const;
  bool is_array() const;
  bool is_object() const;
  // These give copies; and nothing, or null, for a value of another kind.
  std::optional<bool> boolean() const;
  std::optional<int64_t> integer() const;  // Also for 3.0.
  std::optional<double> number() const;
  std::optional<std::string> string() const;
  std::vector<Json> items() const;
  std::vector<std::pair<std::string, Json>> members() const;
  Json operator[](std::string_view key) const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

template <typename Item, typename Convert>
Json ArrayOf(const std::vector<Item>& items, Convert convert) {
  Json array = Json::Array();
  for (const Item& item : items) array.Push(convert(item));
  return array;
}

Json ArrayOf(const std::vector<std::string>& strings);
std::vector<std::string> StringsOf(const Json& array);

}  // namespace onnxmill::internal
