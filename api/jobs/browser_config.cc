#include "api/jobs/browser_config.h"

#include <algorithm>
#include <set>

#include "api/reports/json.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr char kSection[] = "transformers.js_config";
constexpr char kSetting[] = "use_external_data_format";
constexpr int64_t kMostDataFiles = 100;

int64_t CountDataFiles(const Report& report) {
  return std::ranges::count(report.saved.files, SourceFile::Role::kData, &SavedFile::role);
}

}  // namespace

void NoteDataFilesForBrowser(Report& report) {
  const int64_t count = CountDataFiles(report);
  if (count == 0) return;
  const std::string first = NameOf(report.output) + "_data";
  if (std::ranges::none_of(report.saved.files,
                           [&](const SavedFile& it) { return NameOf(it.path) == first; })) {
    report.warnings.push_back(absl::StrCat("transformers.js looks for the weights in '", first,
                                           "', and won't find them"));
  } else if (count > kMostDataFiles) {
    report.warnings.push_back(absl::StrCat("transformers.js loads at most ", kMostDataFiles,
                                           " data files; raise --shard-size"));
  } else {
    report.notes.push_back({Note::Audience::kSummary, "data files", "",
                            absl::StrCat("transformers.js loads it with ", kSetting, ": ", count)});
  }
}

absl::StatusOr<bool> UpdateBrowserConfig(const std::string& config,
                                         const std::vector<Report>& models) {
  const std::string top = FolderOf(config);
  Json counts = Json::Object();
  std::set<std::string> folders;
  for (const Report& it : models) {
    const std::string folder = FolderOf(it.output);
    if (folder == top || FolderOf(folder) == top) folders.insert(folder);
  }
  if (folders.empty()) return false;
  // It goes by the files, which may be of earlier jobs too.
  for (const std::string& folder : folders) {
    MILL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
    for (const std::string& name : names) {
      int64_t count = 0;
      while (std::ranges::binary_search(
          names, name + (count == 0 ? "_data" : absl::StrCat("_data_", count))))
        ++count;
      if (count > 0) counts.Set(name, count);
    }
  }
  MILL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(config));
  absl::StatusOr<Json> all = Json::Parse(text);
  const bool has_data = !counts.members().empty();
  if (!all.ok() || !all->is_object()) {
    if (!has_data) return false;
    return ModelError(config, ": it is no JSON object, so ", kSetting, " can't be set in it");
  }
  Json section = (*all)[kSection];
  if (!has_data && section[kSetting].is_null()) return false;
  if (!section.is_object()) section = Json::Object();
  all->Set(kSection, std::move(section).Set(kSetting, std::move(counts)));
  MILL_RETURN_IF_ERROR(WriteSmallFile(config, all->ToString()));
  return true;
}

}  // namespace onnxmill::internal
