#include "io/checkpoint/old_checkpoint.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal::io {
namespace {

// ONNX Runtime saves the parameters in an order of its own.
absl::StatusOr<bool> SameParameters(const std::vector<NamedTensor>& old,
                                    const std::vector<NamedTensor>& next, Resources& resources) {
  if (old.size() != next.size()) return false;
  absl::flat_hash_map<std::string_view, const Tensor*> by_name;
  for (const auto& [name, tensor] : next) by_name[name] = &tensor;
  for (const auto& [name, tensor] : old) {
    if (!by_name.contains(name)) return false;
    absl::StatusOr<bool> same = SameContents(tensor, *by_name[name], resources);
    if (!same.ok() || !*same) return same;
  }
  return true;
}

absl::StatusOr<bool> HoldsNothingElse(const Checkpoint& old, const Checkpoint& next,
                                      Resources& resources) {
  if (!old.optimizer_groups.empty() || !old.properties.empty()) return false;
  if (old.is_nominal || next.is_nominal) return old.is_nominal;
  MILL_ASSIGN_OR_RETURN(const bool same, SameParameters(old.trained, next.trained, resources));
  return same ? SameParameters(old.frozen, next.frozen, resources) : false;
}

bool IsTaken(const std::string& path) {
  return RealFileSystem()
      .Stat(path, FileSystem::Links::kDontFollow)
      .value_or(std::nullopt)
      .has_value();
}

}  // namespace

absl::StatusOr<OldCheckpoint> OldCheckpoint::Find(std::string path, const Checkpoint& next,
                                                  bool next_has_data, Resources& resources) {
  OldCheckpoint found(std::move(path), next_has_data);
  const absl::StatusOr<Checkpoint> old = LoadCheckpoint(found.path_);
  if (!old.ok()) return found;
  MILL_ASSIGN_OR_RETURN(const bool is_disposable, HoldsNothingElse(*old, next, resources));
  if (is_disposable) found.disposable_ = old->files;
  return found;
}

// A training run may have saved there since the comparison.
bool OldCheckpoint::IsDisposable() const {
  return !disposable_.empty() && std::ranges::all_of(disposable_, [](const SourceFile& file) {
    const std::optional<FileInfo> now = FindFile(file.path);
    return now && now->SameVersion(file.info);
  });
}

bool OldCheckpoint::IsDisposablePair() const { return disposable_.size() > 1 && IsDisposable(); }

std::vector<OldCheckpoint::Renaming> OldCheckpoint::Renamings() const {
  const bool keeps_file = FindFile(path_) && !IsDisposable();
  // The data file goes first. After a kill in between, the next run finds only the checkpoint to
  // keep, and so gives it the same number.
  std::vector<std::string> suffixes;
  if (FindFile(path_ + kCheckpointDataSuffix) && !IsDisposablePair() &&
      (keeps_file || next_has_data_)) {
    suffixes.emplace_back(kCheckpointDataSuffix);
  }
  if (keeps_file) suffixes.emplace_back();
  for (int number = 1;; ++number) {
    const std::string kept = absl::StrCat(path_, ".old-", number);
    std::vector<Renaming> renamings;
    renamings.reserve(suffixes.size());
    for (const std::string& suffix : suffixes) renamings.push_back({path_ + suffix, kept + suffix});
    if (!IsTaken(kept) && std::ranges::none_of(renamings, IsTaken, &Renaming::to)) return renamings;
  }
}

}  // namespace onnxmill::internal::io
