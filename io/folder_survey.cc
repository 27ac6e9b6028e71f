#include "io/folder_survey.h"

#include "absl/strings/strip.h"
#include "io/read/locations.h"

namespace onnxmill::internal {

std::vector<std::string> CompanionsOf(const std::string& path, FileSystem& files) {
  return io::FilesNamedBy(path, files).value_or(std::vector<std::string>());
}

std::vector<std::string> FolderSurvey::NamesStartingWith(std::string_view prefix) {
  List();
  std::vector<std::string> names;
  for (auto it = names_.lower_bound(prefix); it != names_.end() && it->starts_with(prefix); ++it)
    names.push_back(*it);
  return names;
}

std::vector<std::string> FolderSurvey::NeededStartingWith(std::string_view prefix) {
  ReadModels();
  std::vector<std::string> names;
  for (auto it = models_that_need_.lower_bound(prefix);
       it != models_that_need_.end() && it->first.starts_with(prefix); ++it) {
    if (!it->second.empty()) names.push_back(it->first);
  }
  return names;
}

const NameSet& FolderSurvey::ModelsThatNeed(const std::string& name) {
  ReadModels();
  return models_that_need_[name];
}

void FolderSurvey::AddNamesOf(const std::string& path, NameSet& names) {
  if (real_folder_.empty()) real_folder_ = files_.RealPath(folder_).value_or("");
  const auto real_parent = files_.RealPath(FolderOf(path));
  if (!real_parent.ok() || real_folder_.empty()) return;
  for (const std::string& absolute :
       {JoinPath(*real_parent, NameOf(path)), files_.RealPath(path).value_or("")}) {
    std::string_view relative = absolute;
    if (!absl::ConsumePrefix(&relative, JoinPath(real_folder_, ""))) continue;
    names.emplace(relative);
    names.emplace(relative.substr(0, relative.find('/')));
  }
}

void FolderSurvey::Forget() {
  is_listed_ = false;
  needs_of_model_.clear();
  models_that_need_.clear();
}

void FolderSurvey::ForgetIfChanged() {
  const std::optional<FileInfo> now = FindFile(folder_, files_);
  if (!now || !version_ || !now->SameVersion(*version_)) Forget();
}

absl::Status FolderSurvey::Change(const std::string& name,
                                  absl::FunctionRef<absl::Status()> change) {
  ForgetIfChanged();
  absl::Status status = change();
  version_ = FindFile(folder_, files_);
  names_.insert(name);
  unread_.insert(name);
  return status;
}

void FolderSurvey::List() {
  if (std::exchange(is_listed_, true)) return;
  // Taken first, so that a change during the listing shows later.
  version_ = FindFile(folder_, files_);
  const auto names = files_.List(folder_).value_or(std::vector<std::string>());
  unread_ = names_ = NameSet(names.begin(), names.end());
}

void FolderSurvey::ReadModels() {
  List();
  for (const std::string& name : std::exchange(unread_, {})) {
    if (const auto old = needs_of_model_.extract(name)) {
      for (const std::string& needed : old.mapped()) models_that_need_[needed].erase(name);
    }
    NameSet needs;
    for (const std::string& path : CompanionsOf(JoinPath(folder_, name), files_))
      AddNamesOf(path, needs);
    for (const std::string& needed : needs) models_that_need_[needed].insert(name);
    if (!needs.empty()) needs_of_model_[name] = std::move(needs);
  }
}

}  // namespace onnxmill::internal
