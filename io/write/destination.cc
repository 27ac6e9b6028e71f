#include "io/write/destination.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "io/endings.h"
#include "io/metadata/sidecar.h"
#include "io/plan/data_files.h"
#include "io/read/foreign_file.h"
#include "io/read/locations.h"
#include "io/wire/sources.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

// Leaves room for a number, a shard's suffix and an extension within a name of 255 bytes.
constexpr size_t kLongestStem = 220;

// onnx refuses a location with two dots in a row.
std::string UsableStem(std::string_view wanted) {
  size_t length = std::min(wanted.size(), kLongestStem);
  while (length < wanted.size() && length > 0 && (wanted[length] & 0xc0) == 0x80) --length;
  std::string stem(wanted.substr(0, length));
  for (size_t i = 0; i < stem.size(); ++i) {
    if (stem[i] == '\\' || (stem[i] == '.' && (i + 1 == stem.size() || stem[i + 1] == '.'))) {
      stem[i] = '_';
    }
  }
  return stem;
}

bool IsSidecar(const std::string& path, FileSystem& files) {
  if (!path.ends_with(kSidecarExtension)) return false;
  const auto file = InputFile::Open(path, InputFile::Keep::kAlways, files);
  return file.ok() && LooksLikeSidecar(**file);
}

// Then the other files of its folder need not be read to see whether it is somebody's data.
bool IsPlainlyAModel(const std::string& path, FileSystem& files) {
  if (!IsModelPath(path)) return false;
  const auto file = InputFile::Open(path, InputFile::Keep::kAlways, files);
  return file.ok() &&
         (StartsAsBinaryModel(**file).value_or(false) || StartsAsTextModel(**file).value_or(false));
}

// Names that we would give a companion, but that other programs use too.
bool IsForeign(const std::string& path, FileSystem& files) {
  if (path.ends_with(kSidecarExtension)) return !IsSidecar(path, files);
  return path.ends_with(".safetensors") && !absl::StrContainsIgnoreCase(NameOf(path), ".onnx");
}

}  // namespace

Destination::Destination(std::string folder, std::vector<std::string> model_names,
                         const std::vector<SourceFile>& inputs, FileSystem& files,
                         FolderSurvey* shared)
    : folder_(std::move(folder)),
      model_names_(std::move(model_names)),
      replaced_(model_names_.begin(), model_names_.end()),
      inputs_(inputs),
      files_(files),
      own_survey_(shared ? nullptr : std::make_unique<FolderSurvey>(folder_, files)),
      survey_(shared ? *shared : *own_survey_) {
  Refresh();
}

// A lone save can afford to look again, and so does not depend on the file system's clock.
void Destination::Refresh() const {
  own_survey_ ? survey_.Forget() : survey_.ForgetIfChanged();
  needed_by_inputs_.reset();
}

bool Destination::IsReplaced(const std::string& model_path) const {
  NameSet names;
  survey_.AddNamesOf(model_path, names);
  return std::ranges::any_of(names, [&](const auto& name) { return replaced_.contains(name); });
}

absl::Status Destination::CheckModelPaths() const {
  absl::btree_set<FileId> input_data;
  for (const SourceFile& input : inputs_) {
    if (input.role != SourceFile::Role::kModel) input_data.insert(input.info.id);
  }
  for (const std::string& name : model_names_) {
    const std::string path = PathOf(name);
    if (name.starts_with(kWorkingPrefix)) {
      return UsageError(path, ": names that start with ", kWorkingPrefix, " are our working files");
    }
    MILL_ASSIGN_OR_RETURN(const auto info, files_.Stat(path, FileSystem::Links::kFollow));
    if (!info) continue;
    if (info->is_folder()) return UsageError(path, ": it is a folder; name the file to write");
    if (!info->is_regular()) return UsageError(path, ": it is a pipe or a device; name a file");
    if (input_data.contains(info->id)) {
      return UsageError(path, ": the input keeps its data in this file; choose another name");
    }
    if (!IsPlainlyAModel(path, files_) && IsNeededByOthers(name)) {
      return UsageError(path, ": another model keeps its data in this file; choose another name");
    }
  }
  return absl::OkStatus();
}

std::string_view Destination::StemOf(std::string_view name) const {
  const std::string_view stem = StemOfCompanion(name);
  return stem.empty() && takes_browser_names_ ? StemOfBrowserData(name) : stem;
}

bool Destination::IsCompanionName(std::string_view name, std::string_view wanted) const {
  std::string_view rest = StemOf(name);
  if (!absl::ConsumePrefix(&rest, wanted)) return false;
  return rest.empty() || (rest.size() > 1 && rest[0] == '.' &&
                          std::ranges::all_of(rest.substr(1), absl::ascii_isdigit));
}

std::string Destination::PrefixOfCompanions(const std::string& stem) const {
  return takes_browser_names_ ? stem : stem + ".";
}

NameSet Destination::TakenStems(const std::string& usual) const {
  const std::string prefix = PrefixOfCompanions(usual);
  NameSet taken;
  const auto take = [&](const NameSet& names) {
    for (auto it = names.lower_bound(prefix); it != names.end() && it->starts_with(prefix); ++it)
      taken.emplace(StemOf(*it));
  };
  take(replaced_);
  // Most folders have no file of this stem, and then no model there has to be read.
  const auto is_ours = [&](const std::string& name) { return IsCompanionName(name, usual); };
  if (std::ranges::none_of(survey_.NamesStartingWith(prefix), is_ours)) return taken;
  take(NeededByInputs());
  for (const std::string& name : survey_.NeededStartingWith(prefix)) {
    if (IsNeededByOthers(name)) taken.emplace(StemOf(name));
  }
  return taken;
}

std::string Destination::ChooseStem(std::string_view wanted, std::vector<std::string>& warnings) {
  const std::string usual = UsableStem(wanted);
  wanted_stems_.push_back(usual);
  const NameSet taken = TakenStems(usual);
  std::string stem = usual;
  for (int number = 2; taken.contains(stem); ++number) stem = absl::StrCat(usual, ".", number);
  if (stem != usual) {
    warnings.push_back(absl::StrCat("another model needs the files '", PathOf(usual),
                                    ".*', so the new ones are named '", stem, ".*'"));
  }
  return stem;
}

absl::StatusOr<NameSet> Destination::NeededBy(const std::vector<std::string>& model_names) const {
  NameSet needed;
  for (const std::string& name : model_names) {
    MILL_ASSIGN_OR_RETURN(const auto paths, FilesNamedBy(PathOf(name), files_));
    for (const std::string& path : paths) survey_.AddNamesOf(path, needed);
  }
  return needed;
}

const NameSet& Destination::NeededByInputs() const {
  if (needed_by_inputs_) return *needed_by_inputs_;
  NameSet& needed = needed_by_inputs_.emplace();
  absl::btree_set<std::string_view> loaded;
  for (const SourceFile& input : inputs_) loaded.insert(input.path);
  bool replaced = false;
  for (const SourceFile& input : inputs_) {
    if (input.role == SourceFile::Role::kModel) replaced = IsReplaced(input.path);
    if (!replaced) survey_.AddNamesOf(input.path, needed);
    // A sidecar that the loader had to ignore holds the only copy of its metadata.
    const std::string sidecar = absl::StrCat(input.path, kSidecarExtension);
    if (input.role == SourceFile::Role::kModel && !loaded.contains(sidecar) &&
        IsSidecar(sidecar, files_)) {
      survey_.AddNamesOf(sidecar, needed);
    }
  }
  return needed;
}

bool Destination::IsNeededByOthers(const std::string& name) const {
  const auto stays = [&](const std::string& model) { return !IsReplaced(PathOf(model)); };
  return NeededByInputs().contains(name) ||
         std::ranges::any_of(survey_.ModelsThatNeed(name), stays);
}

NameSet Destination::PresentCompanions() const {
  NameSet present;
  for (const std::string& wanted : wanted_stems_) {
    for (const std::string& name : survey_.NamesStartingWith(PrefixOfCompanions(wanted))) {
      if (IsCompanionName(name, wanted)) present.insert(name);
    }
  }
  return present;
}

absl::StatusOr<Destination::OldFiles> Destination::FindOldFiles(
    const NameSet& new_companions) const {
  OldFiles old;
  const NameSet present = PresentCompanions();
  if (present.empty()) return old;
  MILL_ASSIGN_OR_RETURN(const NameSet old_needs, NeededBy(model_names_));
  for (const std::string& name : present) {
    const auto info = FindFile(PathOf(name), files_);
    if (new_companions.contains(name)) {
      if (info && !info->is_regular()) {
        return IoError("can't write '", PathOf(name), "': it is a folder or a device");
      }
      if (info && !old_needs.contains(name) && IsForeign(PathOf(name), files_)) {
        return IoError(
            "'", PathOf(name),
            "' is in the way, and is not ours to replace; move it, or choose another output");
      }
      old.in_the_way |= old_needs.contains(name);
    } else if (info && info->is_regular() && !replaced_.contains(name) &&
               (old_needs.contains(name) || IsSidecar(PathOf(name), files_))) {
      if (!IsNeededByOthers(name)) old.stale.push_back(name);
    }
  }
  return old;
}

std::vector<std::string> Destination::OrphanedInputData() const {
  NameSet left;
  bool replaced = false;
  for (const SourceFile& input : inputs_) {
    if (input.role == SourceFile::Role::kModel) replaced = IsReplaced(input.path);
    if (!replaced || input.role != SourceFile::Role::kData) continue;
    const auto now = FindFile(PathOf(NameOf(input.path)), files_);
    if (now && now->SameVersion(input.info)) left.insert(NameOf(input.path));
  }
  std::vector<std::string> paths;
  for (const std::string& name : left) {
    if (!IsNeededByOthers(name)) paths.push_back(PathOf(name));
  }
  return paths;
}

int Destination::PermissionsFor(const std::string& name) const {
  auto info = FindFile(PathOf(name), files_);
  if (!info) info = FindFile(PathOf(model_names_[0]), files_);
  return info && info->is_regular() ? info->permissions : -1;
}

}  // namespace onnxmill::internal::io
