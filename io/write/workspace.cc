#include "io/write/workspace.h"

#include <chrono>
#include <ranges>
#include <thread>

#include "toolkit/base/log.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

constexpr std::string_view kWorkspacePrefix = ".onnxmill-saving-";
constexpr std::string_view kJournalName = ".onnxmill-journal";
static_assert(kWorkspacePrefix.starts_with(kWorkingPrefix) &&
              kJournalName.starts_with(kWorkingPrefix));

constexpr auto kLockInterval = std::chrono::milliseconds(10);
constexpr int kSilentTries = 500;

absl::Status SyncFolder(const std::string& path, FileSystem& files) {
  MILL_ASSIGN_OR_RETURN(const auto folder, files.Open(path));
  return folder->Sync();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Open(const Destination& destination,
                                                           Resources& resources) {
  std::unique_ptr<Workspace> workspace(new Workspace(destination));
  MILL_ASSIGN_OR_RETURN(workspace->made_folders_,
                        MakeFolders(destination.folder(), destination.files()));
  // Under the lock, no other save can be between making its folder and locking it.
  MILL_RETURN_IF_ERROR(workspace->LockDestination(resources));
  workspace->ClearAbandoned();
  MILL_RETURN_IF_ERROR(workspace->Create());
  workspace->destination_lock_.reset();
  return workspace;
}

Workspace::~Workspace() {
  if (closed_) return;
  destination_.Refresh();
  if (!name_.empty()) Clear(name_).IgnoreError();
  for (const std::string& folder : std::views::reverse(made_folders_)) {
    destination_.files().Remove(folder).IgnoreError();
  }
}

absl::Status Workspace::Create() {
  for (int number = 0; name_.empty(); ++number) {
    const std::string name = absl::StrCat(kWorkspacePrefix, number);
    path_ = destination_.PathOf(name);
    MILL_RETURN_IF_ERROR(destination_.survey().Change(name, [&]() -> absl::Status {
      MILL_ASSIGN_OR_RETURN(const bool is_new, destination_.files().MakeFolder(path_, 0777));
      if (is_new) name_ = name;
      return absl::OkStatus();
    }));
  }
  MILL_ASSIGN_OR_RETURN(folder_, destination_.files().Open(path_));
  folder_->TryLock();
  return absl::OkStatus();
}

absl::Status Workspace::LockDestination(Resources& resources) {
  MILL_ASSIGN_OR_RETURN(destination_lock_, destination_.files().Open(destination_.folder()));
  for (int tries = 0; !destination_lock_->TryLock(); ++tries) {
    MILL_RETURN_IF_ERROR(resources.CheckCancelled());
    if (tries == kSilentTries) {
      Log(LogLevel::kWarning,
          absl::StrCat("waiting for another process to unlock '", destination_.folder(), "'"));
    }
    std::this_thread::sleep_for(kLockInterval);
  }
  destination_.Refresh();
  return absl::OkStatus();
}

absl::Status Workspace::WriteJournal(const Journal& journal, bool durable) {
  MILL_ASSIGN_OR_RETURN(const auto file, destination_.files().Create(PathOf(kJournalName)));
  MILL_RETURN_IF_ERROR(file->WriteAt(0, FormatJournal(journal)));
  return durable ? file->Sync() : absl::OkStatus();
}

absl::Status Workspace::SyncDestination() {
  MILL_RETURN_IF_ERROR(destination_lock_->Sync());
  for (; !made_folders_.empty(); made_folders_.pop_back()) {
    MILL_RETURN_IF_ERROR(SyncFolder(FolderOf(made_folders_.back()), destination_.files()));
  }
  return absl::OkStatus();
}

absl::Status Workspace::MoveOut(std::string_view file, const std::string& name) {
  return destination_.survey().Change(
      name, [&] { return destination_.files().Rename(PathOf(file), destination_.PathOf(name)); });
}

absl::Status Workspace::Remove(const std::string& name) {
  const std::string path = destination_.PathOf(name);
  FileSystem& files = destination_.files();
  return destination_.survey().Change(name, [&] {
    return name.starts_with(kWorkspacePrefix) ? RemoveTree(path, files) : files.Remove(path);
  });
}

absl::Status Workspace::Close(const std::vector<std::string>& stale) {
  for (const std::string& name : stale) MILL_RETURN_IF_ERROR(Remove(name));
  MILL_RETURN_IF_ERROR(Remove(name_));
  closed_ = true;
  ClearAbandoned();
  return absl::OkStatus();
}

void Workspace::ClearAbandoned() {
  FileSystem& files = destination_.files();
  for (const std::string& name : destination_.survey().NamesStartingWith(kWorkspacePrefix)) {
    const auto info = files.Stat(destination_.PathOf(name), FileSystem::Links::kDontFollow);
    if (!info.ok() || !info->has_value() || !(*info)->is_folder()) continue;
    const auto folder = files.Open(destination_.PathOf(name));
    if (folder.ok() && (*folder)->TryLock()) Clear(name).IgnoreError();
  }
}

// The models, as they are now, decide what stays: a save may have stopped at any of its steps.
absl::Status Workspace::Clear(const std::string& name) {
  FileSystem& files = destination_.files();
  const std::string path = destination_.PathOf(name);
  const std::string journal_path = JoinPath(path, kJournalName);
  MILL_ASSIGN_OR_RETURN(const auto found, files.Stat(journal_path, FileSystem::Links::kFollow));
  if (!found) return Remove(name);
  MILL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(journal_path, files));
  MILL_ASSIGN_OR_RETURN(Journal journal, ParseJournal(text));
  // Otherwise a power cut could bring back a model that needs what is about to go.
  MILL_RETURN_IF_ERROR(SyncFolder(destination_.folder(), files));
  journal.models.insert(journal.models.end(), destination_.model_names().begin(),
                        destination_.model_names().end());
  MILL_ASSIGN_OR_RETURN(const NameSet needed, destination_.NeededBy(journal.models));
  const auto is_needed = [&](const std::string& file) {
    return needed.contains(file) || destination_.IsNeededByOthers(file);
  };

  for (const Journal::Candidate& candidate : journal.candidates) {
    const std::string file = destination_.PathOf(candidate.name);
    MILL_ASSIGN_OR_RETURN(const auto info, files.Stat(file, FileSystem::Links::kDontFollow));
    const bool is_same = info && Journal::Candidate::Of(candidate.name, *info) == candidate;
    if (is_same && !is_needed(candidate.name)) MILL_RETURN_IF_ERROR(Remove(candidate.name));
  }
  if (!is_needed(name)) return Remove(name);
  MILL_ASSIGN_OR_RETURN(const auto entries, files.List(path));
  for (const std::string& entry : entries) {
    if (entry == kJournalName || is_needed(JoinPath(name, entry))) continue;
    MILL_RETURN_IF_ERROR(files.Remove(JoinPath(path, entry)));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal::io
