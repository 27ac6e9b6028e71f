#include "api/report/json.h"

#include "nlohmann/json.hpp"

namespace onnxmill {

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

}  // namespace onnxmill
