#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace onnxmill {

// A JSON value to write. It wraps nlohmann/json, whose header is too slow to compile in many files.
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

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

}  // namespace onnxmill
