#include "api/jobs/zoo/members.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "api/reports/json.h"
#include "io/endings.h"
#include "passes/registry.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

// A name must come back from a baseline as it went in, and JSON holds only UTF-8. So the bytes of
// a Latin-1 name are spelled out: "caf\xe9.onnx".
std::string StorableName(const std::string& name) {
  const absl::StatusOr<Json> stored = Json::Parse(Json(name).ToString());
  return stored.ok() && stored->string() == name ? name : Printable(name);
}

// Follows links, as Bazel's and Hugging Face's trees need, but not back up the way that it came.
absl::Status Search(const std::string& folder, const std::string& label, std::set<FileId> above,
                    const Options& options, std::vector<ZooMember>& members) {
  MILL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
  above.insert(FindFile(folder).value_or(FileInfo()).id);
  for (const std::string& name : names) {
    const std::string path = JoinPath(folder, name);
    const std::optional<FileInfo> info = FindFile(path);
    if (name.starts_with('.') || absl::EndsWithIgnoreCase(name, ".repro")) continue;
    if (!info || !info->is_folder()) {
      if (IsModelPath(name)) members.push_back({JoinPath(label, name), path, options});
    } else if (!above.contains(info->id)) {
      MILL_RETURN_IF_ERROR(Search(path, JoinPath(label, name), above, options, members));
    }
  }
  return absl::OkStatus();
}

absl::Status Validate(const Options& options) {
  MILL_RETURN_IF_ERROR(MakeRegistry(Job::kOptimize, options.passes).status());
  return ValidateSaveOptions(options.save);
}

}  // namespace

absl::StatusOr<std::vector<ZooMember>> FindMembers(const std::vector<std::string>& sources,
                                                   const Options& options) {
  std::vector<ZooMember> members;
  for (const std::string& source : sources) {
    const std::optional<FileInfo> info = FindFile(source);
    if (!info) return ModelError(source, ": no such file or folder");
    if (!info->is_folder() && !IsModelPath(source)) {
      MILL_ASSIGN_OR_RETURN(std::vector<ZooMember> listed, ReadManifest(source, options));
      for (ZooMember& member : listed) {
        MILL_RETURN_IF_ERROR(InContext(absl::StrCat(source, ": model '", member.name, "'"),
                                       Validate(member.options)));
        members.push_back(std::move(member));
      }
      continue;
    }
    MILL_RETURN_IF_ERROR(Validate(options));
    if (info->is_folder()) {
      MILL_RETURN_IF_ERROR(
          Search(source, sources.size() == 1 ? "." : source, {}, options, members));
    } else {
      members.push_back({source, source, options});
    }
  }
  for (ZooMember& member : members) member.name = StorableName(member.name);
  std::ranges::sort(members, {}, &ZooMember::name);
  const auto twin = std::ranges::adjacent_find(members, {}, &ZooMember::name);
  if (twin != members.end()) {
    return UsageError("two models are called '", twin->name,
                      "'; in a manifest, give each a \"name\" of its own");
  }
  return members;
}

}  // namespace onnxmill::internal
