#include "api/jobs/zoo/json_file.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::StatusOr<Json> ReadJsonFile(const std::string& path) {
  if (!FindFile(path)) return UsageError(path, ": no such file");
  MILL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  absl::StatusOr<Json> json = Json::Parse(text);
  MILL_RETURN_IF_ERROR(InContext(path, json.status()));
  return json;
}

absl::Status ExpectObject(const Json& json, std::initializer_list<std::string_view> keys) {
  const std::string list = absl::StrJoin(keys, ", ");
  if (!json.is_object()) return UsageError("it should be an object, with the keys ", list);
  for (const auto& [key, value] : json.members()) {
    if (std::ranges::count(keys, key) == 0)
      return UsageError("'", key, "' is not a key here; the keys are ", list);
  }
  return absl::OkStatus();
}

absl::Status ExpectVersion(const Json& json, int version) {
  const Json stated = json["version"];
  if (stated.is_null() || stated.integer() == version) return absl::OkStatus();
  return UsageError("\"version\" must be the number ", version, " for this onnxmill");
}

}  // namespace onnxmill::internal
