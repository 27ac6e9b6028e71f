#include "io/write/destination.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "io/metadata/sidecar.h"
#include "io/plan/data_files.h"
#include "io/read/locations.h"
#include "io/text/parser.h"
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

// A model, or a backup of one such as "model.onnx.bak".
bool MayBeModel(const std::string& name) {
  if (name.ends_with(".onnx") || IsTextPath(name)) return true;
  return absl::StrContains(name, ".onnx") && StemOfCompanion(name).empty() &&
         !name.ends_with("data");
}

// Names that we would give a companion, but that other programs use too.
bool IsForeign(const std::string& path, FileSystem& files) {
  if (path.ends_with(kSidecarExtension)) return !IsSidecar(path, files);
  return path.ends_with(".safetensors") && !absl::StrContains(NameOf(path), ".onnx");
}

}  // namespace

Destination::Destination(std::string folder, std::vector<std::string> model_names,
                         const std::vector<SourceFile>& inputs, FileSystem& files)
    : folder_(std::move(folder)),
      model_names_(std::move(model_names)),
      inputs_(inputs),
      files_(files),
      real_folder_(files.RealPath(folder_).value_or("")) {}

std::vector<std::string> Destination::Names() const {
  return files_.List(folder_).value_or(std::vector<std::string>());
}

// A link is needed as much as what it leads to.
void Destination::Add(const std::string& path, NameSet& names) const {
  const auto real_parent = files_.RealPath(FolderOf(path));
  const auto real_folder = real_folder_.empty() ? files_.RealPath(folder_) : real_folder_;
  if (!real_parent.ok() || !real_folder.ok()) return;
  for (const std::string& absolute :
       {JoinPath(*real_parent, NameOf(path)), files_.RealPath(path).value_or("")}) {
    std::string_view relative = absolute;
    if (!absl::ConsumePrefix(&relative, JoinPath(*real_folder, ""))) continue;
    names.emplace(relative);
    names.emplace(relative.substr(0, relative.find('/')));
  }
}

bool Destination::IsReplaced(const std::string& model_path) const {
  NameSet names;
  Add(model_path, names);
  return std::ranges::any_of(model_names_, [&](const auto& name) { return names.contains(name); });
}

absl::Status Destination::CheckModelPaths() const {
  for (const std::string& name : model_names_) {
    const std::string path = PathOf(name);
    if (name.starts_with(kWorkingPrefix)) {
      return UsageError(path, ": names that start with ", kWorkingPrefix, " are our working files");
    }
    MILL_ASSIGN_OR_RETURN(const auto info, files_.Stat(path, FileSystem::Links::kFollow));
    if (!info) continue;
    if (info->is_folder()) return UsageError(path, ": it is a folder; name the file to write");
    if (!info->is_regular()) return UsageError(path, ": it is a pipe or a device; name a file");
    for (const SourceFile& input : inputs_) {
      if (input.role == SourceFile::Role::kModel || input.info.id != info->id) continue;
      return UsageError(path, ": the input keeps its data in this file; choose another name");
    }
    if (!MayBeModel(name) && NeededByOthers().contains(name)) {
      return UsageError(path, ": another model keeps its data in this file; choose another name");
    }
  }
  return absl::OkStatus();
}

std::string Destination::ChooseStem(std::string_view wanted, std::vector<std::string>& warnings) {
  const std::string usual = UsableStem(wanted);
  wanted_stems_.push_back(usual);
  const std::vector<std::string> names = Names();
  const auto is_near = [&](const auto& name) { return StemOfCompanion(name).starts_with(usual); };
  NameSet needed(model_names_.begin(), model_names_.end());
  if (std::ranges::any_of(names, is_near)) needed.merge(NeededByOthers());
  NameSet taken;
  for (const std::string& name : needed) taken.emplace(StemOfCompanion(name));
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
    for (const std::string& path : paths) Add(path, needed);
  }
  return needed;
}

NameSet Destination::NeededByOthers() const {
  NameSet needed;
  bool replaced = false;
  for (const SourceFile& input : inputs_) {
    if (input.role == SourceFile::Role::kModel) replaced = IsReplaced(input.path);
    if (!replaced) Add(input.path, needed);
    // A sidecar that the loader had to ignore holds the only copy of its metadata.
    const std::string sidecar = absl::StrCat(input.path, kSidecarExtension);
    if (input.role == SourceFile::Role::kModel &&
        std::ranges::count(inputs_, sidecar, &SourceFile::path) == 0 &&
        IsSidecar(sidecar, files_)) {
      Add(sidecar, needed);
    }
  }
  for (const std::string& name : Names()) {
    if (!MayBeModel(name) || IsReplaced(PathOf(name))) continue;
    needed.merge(NeededBy({name}).value_or(NameSet()));
  }
  return needed;
}

bool Destination::IsCompanionName(std::string_view name) const {
  return std::ranges::any_of(wanted_stems_, [&](const std::string& wanted) {
    std::string_view rest = StemOfCompanion(name);
    if (!absl::ConsumePrefix(&rest, wanted)) return false;
    return rest.empty() || (rest.size() > 1 && rest[0] == '.' &&
                            std::ranges::all_of(rest.substr(1), absl::ascii_isdigit));
  });
}

absl::StatusOr<Destination::OldFiles> Destination::FindOldFiles(
    const NameSet& new_companions) const {
  OldFiles old;
  std::vector<std::string> present = Names();
  std::erase_if(present, [&](const std::string& name) { return !IsCompanionName(name); });
  if (present.empty()) return old;
  MILL_ASSIGN_OR_RETURN(const NameSet old_needs, NeededBy(model_names_));
  std::optional<NameSet> others_need;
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
    } else if (info && info->is_regular() && std::ranges::count(model_names_, name) == 0 &&
               (old_needs.contains(name) || IsSidecar(PathOf(name), files_))) {
      if (!others_need) others_need = NeededByOthers();
      if (!others_need->contains(name)) old.stale.push_back(name);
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
  const NameSet needed = left.empty() ? NameSet() : NeededByOthers();
  for (const std::string& name : left) {
    if (!needed.contains(name)) paths.push_back(PathOf(name));
  }
  return paths;
}

int Destination::PermissionsFor(const std::string& name) const {
  auto info = FindFile(PathOf(name), files_);
  if (!info) info = FindFile(PathOf(model_names_[0]), files_);
  return info && info->is_regular() ? info->permissions : -1;
}

}  // namespace onnxmill::internal::io
