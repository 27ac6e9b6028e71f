#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "api/jobs/zoo/json_file.h"
#include "api/jobs/zoo/members.h"
#include "api/options/flags.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr int kManifestVersion = 1;
constexpr std::string_view kFlagsOfTheWholeRun[] = {
    "baseline", "cache-dir", "filter", "jobs",     "json",           "log-level",
    "merge",    "report",    "shard",  "temp-dir", "update-baseline"};

std::string WithSlashes(std::string_view path) { return absl::StrReplaceAll(path, {{"\\", "/"}}); }

class ManifestReader {
 public:
  explicit ManifestReader(const std::string& path) : folder_(FolderOf(path)) {}

  absl::StatusOr<std::vector<ZooMember>> Read(const Json& json, Options options) const {
    MILL_RETURN_IF_ERROR(ExpectVersion(json, kManifestVersion));
    MILL_RETURN_IF_ERROR(ExpectObject(json, {"version", "options", "models"}));
    MILL_ASSIGN_OR_RETURN(std::vector<Setting> shared, SettingsOf(json["options"]));
    // The command line overrides what the manifest says of all models.
    std::erase_if(shared, [&](const Setting& setting) {
      return std::ranges::count(options.settings, setting.first, &Setting::first) > 0;
    });
    MILL_RETURN_IF_ERROR(ApplySettings("zoo", shared, options));
    if (!json["models"].is_array()) return UsageError("\"models\" should be a list");
    std::vector<ZooMember> members;
    for (const Json& entry : json["models"].items()) {
      absl::StatusOr<ZooMember> member = MemberOf(entry, options);
      MILL_RETURN_IF_ERROR(InContext(absl::StrCat("model ", members.size() + 1), member.status()));
      members.push_back(*std::move(member));
    }
    return members;
  }

 private:
  std::string Resolve(std::string_view path) const {
    return path.empty() || path.starts_with('/') ? std::string(path)
                                                 : JoinPath(folder_, WithSlashes(path));
  }

  absl::StatusOr<ZooMember> MemberOf(const Json& entry, const Options& options) const {
    if (!entry.string())
      MILL_RETURN_IF_ERROR(ExpectObject(entry, {"path", "name", "options", "tolerance"}));
    const std::string path = entry.string().value_or(entry["path"].string().value_or(""));
    if (path.empty()) return UsageError("it needs a \"path\"");
    if (!entry["name"].is_null() && entry["name"].string().value_or("").empty())
      return UsageError("its \"name\" should be text");
    ZooMember member{entry["name"].string().value_or(WithSlashes(path)), Resolve(path), options};
    MILL_ASSIGN_OR_RETURN(std::vector<Setting> settings, SettingsOf(entry["options"]));
    MILL_RETURN_IF_ERROR(AddSetting("tolerance", entry["tolerance"], settings));
    MILL_RETURN_IF_ERROR(ApplySettings("zoo", settings, member.options));
    return member;
  }

  absl::StatusOr<std::vector<Setting>> SettingsOf(const Json& json) const {
    if (!json.is_null() && !json.is_object())
      return UsageError(R"("options" should be an object, such as {"fp16": true, "opset": 21})");
    std::vector<Setting> settings;
    for (const auto& [key, value] : json.members()) {
      const std::string name = absl::StrReplaceAll(absl::StripPrefix(key, "--"), {{"_", "-"}});
      MILL_RETURN_IF_ERROR(AddSetting(name, value, settings));
    }
    return settings;
  }

  absl::Status AddSetting(const std::string& name, const Json& value,
                          std::vector<Setting>& settings) const {
    const auto flag = std::ranges::find(flags_, name, &Flag::name);
    if (flag == flags_.end()) return UsageError("`zoo` has no option --", name);
    if (std::ranges::count(kFlagsOfTheWholeRun, name) > 0)
      return UsageError("--", name, " concerns the whole run; give it on the command line");
    if (value.is_null()) return absl::OkStatus();
    if (!value.is_array()) {
      MILL_ASSIGN_OR_RETURN(std::string text, TextOf(*flag, value));
      settings.emplace_back(name, std::move(text));
      return absl::OkStatus();
    }
    // A list repeats a flag that can be repeated, and otherwise is its value.
    const size_t first = settings.size();
    for (const Json& item : value.items()) {
      MILL_ASSIGN_OR_RETURN(const std::string text, TextOf(*flag, item));
      if (flag->repeatable || settings.size() == first) {
        settings.emplace_back(name, text);
      } else {
        absl::StrAppend(&settings.back().second, ",", text);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> TextOf(const Flag& flag, const Json& value) const {
    if (value.is_array() || value.is_object() || value.is_null())
      return UsageError("--", flag.name, " takes text, a number, true or false");
    if (const auto text = value.string()) return TakesPath(flag) ? Resolve(*text) : *text;
    if (value.boolean() == true && !flag.implicit_value.empty()) return flag.implicit_value;
    if (const auto integer = value.integer()) return absl::StrCat(*integer);
    return std::string(absl::StripAsciiWhitespace(value.ToString()));
  }

  std::string folder_;
  std::vector<Flag> flags_ = FlagsOf("zoo");
};

}  // namespace

absl::StatusOr<std::vector<ZooMember>> ReadManifest(const std::string& path,
                                                    const Options& options) {
  MILL_ASSIGN_OR_RETURN(const Json json, ReadJsonFile(path));
  absl::StatusOr<std::vector<ZooMember>> members = ManifestReader(path).Read(json, options);
  MILL_RETURN_IF_ERROR(InContext(path, members.status()));
  return members;
}

}  // namespace onnxmill::internal
