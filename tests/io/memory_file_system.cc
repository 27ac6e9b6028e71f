#include "tests/io/memory_file_system.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_split.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

class MemoryFileSystem::OpenFile final : public File {
 public:
  OpenFile(MemoryFileSystem& files, size_t inode) : files_(files), inode_(inode) {}
  ~OpenFile() override {
    const std::lock_guard lock(files_.mutex_);
    if (holds_lock_) inode().locked = false;
  }

  absl::StatusOr<FileInfo> Stat() const override {
    const std::lock_guard lock(files_.mutex_);
    return files_.InfoOf(inode_);
  }

  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override {
    const std::lock_guard lock(files_.mutex_);
    if (offset < 0 || count < 0 || offset + count > std::ssize(inode().bytes)) {
      return IoError("read past the end");
    }
    if (count > 0) std::memcpy(out, inode().bytes.data() + offset, count);
    files_.bytes_read_ += count;
    return absl::OkStatus();
  }

  absl::Status WriteAt(int64_t offset, std::string_view bytes) override {
    const std::lock_guard lock(files_.mutex_);
    MILL_RETURN_IF_ERROR(files_.Announce("write"));
    inode().bytes.resize(std::max(inode().bytes.size(), offset + bytes.size()));
    inode().bytes.replace(offset, bytes.size(), bytes);
    inode().modified = ++files_.clock_;
    return absl::OkStatus();
  }

  absl::Status Allocate(int64_t size) override {
    const std::lock_guard lock(files_.mutex_);
    MILL_RETURN_IF_ERROR(files_.Announce("allocate"));
    inode().bytes.resize(size);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    const std::lock_guard lock(files_.mutex_);
    MILL_RETURN_IF_ERROR(files_.Announce("sync"));
    inode().synced_bytes = inode().bytes;
    for (Change& change : files_.history_) {
      change.synced |= std::ranges::count(change.entries, inode_, &Entry::folder) != 0;
    }
    return absl::OkStatus();
  }

  bool TryLock() override {
    const std::lock_guard lock(files_.mutex_);
    if (!inode().locked) holds_lock_ = inode().locked = true;
    return holds_lock_;
  }

  bool TryCopy(const File&, int64_t, int64_t, int64_t) override { return false; }
  absl::Status SetPermissions(int) override { return absl::OkStatus(); }
  void StartWriteBack(int64_t, int64_t) override {}

 private:
  Inode& inode() const { return files_.inodes_[inode_]; }

  MemoryFileSystem& files_;
  size_t inode_;
  bool holds_lock_ = false;
};

MemoryFileSystem::MemoryFileSystem() { AddInode(/*is_folder=*/true); }
MemoryFileSystem::~MemoryFileSystem() = default;

absl::Status MemoryFileSystem::Announce(std::string_view operation) {
  return before_change ? before_change(operation) : absl::OkStatus();
}

size_t MemoryFileSystem::Find(std::string_view path) const {
  if (!path.starts_with('/')) return kNone;
  size_t inode = 0;
  for (const std::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    const auto found = inodes_[inode].entries.find(std::string(name));
    if (found == inodes_[inode].entries.end()) return kNone;
    inode = found->second;
  }
  return inode;
}

absl::StatusOr<MemoryFileSystem::Entry> MemoryFileSystem::EntryAt(const std::string& path) const {
  const size_t folder = Find(FolderOf(path));
  if (folder == kNone) return IoError("no folder for '", path, "'");
  return Entry{folder, NameOf(path), Find(path)};
}

size_t MemoryFileSystem::AddInode(bool is_folder) {
  inodes_.push_back({.is_folder = is_folder, .modified = ++clock_});
  return inodes_.size() - 1;
}

void MemoryFileSystem::Apply(Change change) {
  for (const auto& [folder, name, inode] : change.entries) {
    inodes_[folder].entries[name] = inode;
    if (inode == kNone) inodes_[folder].entries.erase(name);
  }
  history_.push_back(std::move(change));
}

FileInfo MemoryFileSystem::InfoOf(size_t inode) const {
  const Inode& it = inodes_[inode];
  return {.kind = it.is_folder ? FileInfo::Kind::kFolder : FileInfo::Kind::kRegular,
          .id = {0, inode},
          .size = std::ssize(it.bytes),
          .modified_ns = it.modified,
          .link_count = 1};
}

void MemoryFileSystem::Put(const std::string& path, std::string contents) {
  MakeFolders(FolderOf(path), *this).IgnoreError();
  const size_t inode = AddInode(/*is_folder=*/false);
  inodes_[inode].bytes = std::move(contents);
  Apply({{{Find(FolderOf(path)), NameOf(path), inode}}});
  SyncEverything();
}

void MemoryFileSystem::SyncEverything() {
  for (Inode& inode : inodes_) inode.synced_bytes = inode.bytes;
  for (Change& change : history_) change.synced = true;
}

std::unique_ptr<MemoryFileSystem> MemoryFileSystem::Replay(const std::function<bool(size_t)>& keeps,
                                                           bool keeps_bytes) const {
  auto copy = std::make_unique<MemoryFileSystem>();
  copy->inodes_ = inodes_;
  copy->clock_ = clock_;
  copy->has_hard_links = has_hard_links;
  for (Inode& inode : copy->inodes_) {
    inode.entries.clear();
    inode.locked = false;
    if (!keeps_bytes) inode.bytes = inode.synced_bytes;
  }
  for (size_t i = 0; i < history_.size(); ++i) {
    if (history_[i].synced || keeps(i)) copy->Apply(history_[i]);
  }
  if (!keeps_bytes) copy->SyncEverything();
  return copy;
}

std::unique_ptr<MemoryFileSystem> MemoryFileSystem::AfterKill() const {
  return Replay([](size_t) { return true; }, /*keeps_bytes=*/true);
}

std::vector<std::unique_ptr<MemoryFileSystem>> MemoryFileSystem::AfterPowerCuts() const {
  std::vector<std::unique_ptr<MemoryFileSystem>> outcomes;
  for (size_t odd = 0; odd <= history_.size(); ++odd) {
    if (odd < history_.size() && history_[odd].synced) continue;
    outcomes.push_back(Replay([&](size_t i) { return i == odd; }, /*keeps_bytes=*/false));
    outcomes.push_back(Replay([&](size_t i) { return i != odd; }, /*keeps_bytes=*/false));
  }
  return outcomes;
}

void MemoryFileSystem::ListInto(const std::string& path, size_t inode,
                                std::map<std::string, Listed>& all) const {
  for (const auto& [name, child] : inodes_[inode].entries) {
    all[JoinPath(path, name)] = {inodes_[child].bytes, 0, child, inodes_[child].is_folder};
    ListInto(JoinPath(path, name), child, all);
  }
}

std::map<std::string, MemoryFileSystem::Listed> MemoryFileSystem::Listing() const {
  std::map<std::string, Listed> all;
  ListInto("/", 0, all);
  std::map<uint64_t, int> links;
  for (const auto& [path, listed] : all) ++links[listed.inode];
  for (auto& [path, listed] : all) listed.link_count = links[listed.inode];
  return all;
}

absl::StatusOr<std::unique_ptr<File>> MemoryFileSystem::Open(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (Find(path) == kNone) return IoError("can't open '", path, "'");
  return std::make_unique<OpenFile>(*this, Find(path));
}

absl::StatusOr<std::unique_ptr<File>> MemoryFileSystem::Create(const std::string& path) {
  MILL_RETURN_IF_ERROR(Announce("create"));
  MILL_ASSIGN_OR_RETURN(Entry entry, EntryAt(path));
  if (entry.inode != kNone) return IoError("'", path, "' exists");
  entry.inode = AddInode(/*is_folder=*/false);
  Apply({{entry}});
  return Open(path);
}

absl::StatusOr<std::optional<FileInfo>> MemoryFileSystem::Stat(const std::string& path, Links) {
  if (Find(path) == kNone) return std::nullopt;
  return InfoOf(Find(path));
}

absl::StatusOr<std::string> MemoryFileSystem::RealPath(const std::string& path) {
  if (Find(path) == kNone) return IoError("can't resolve '", path, "'");
  return path;
}

absl::StatusOr<std::vector<std::string>> MemoryFileSystem::List(const std::string& folder) {
  if (Find(folder) == kNone) return IoError("can't list '", folder, "'");
  std::vector<std::string> names;
  for (const auto& [name, inode] : inodes_[Find(folder)].entries) names.push_back(name);
  return names;
}

absl::StatusOr<bool> MemoryFileSystem::MakeFolder(const std::string& path, int) {
  MILL_RETURN_IF_ERROR(Announce("mkdir"));
  MILL_ASSIGN_OR_RETURN(Entry entry, EntryAt(path));
  if (entry.inode != kNone) return false;
  entry.inode = AddInode(/*is_folder=*/true);
  Apply({{entry}});
  return true;
}

absl::Status MemoryFileSystem::Rename(const std::string& from, const std::string& to) {
  MILL_RETURN_IF_ERROR(Announce("rename"));
  MILL_ASSIGN_OR_RETURN(Entry source, EntryAt(from));
  MILL_ASSIGN_OR_RETURN(Entry target, EntryAt(to));
  if (source.inode == kNone) return IoError("can't rename '", from, "'");
  target.inode = std::exchange(source.inode, kNone);
  Apply({{source, target}});
  return absl::OkStatus();
}

absl::Status MemoryFileSystem::HardLink(const std::string& from, const std::string& to) {
  if (!has_hard_links) return IoError("can't link '", to, "'");
  MILL_RETURN_IF_ERROR(Announce("link"));
  MILL_ASSIGN_OR_RETURN(Entry target, EntryAt(to));
  if (Find(from) == kNone || target.inode != kNone) return IoError("can't link '", to, "'");
  target.inode = Find(from);
  Apply({{target}});
  return absl::OkStatus();
}

absl::Status MemoryFileSystem::Remove(const std::string& path) {
  if (Find(path) == kNone) return absl::OkStatus();
  MILL_RETURN_IF_ERROR(Announce("remove"));
  MILL_ASSIGN_OR_RETURN(Entry entry, EntryAt(path));
  if (!inodes_[entry.inode].entries.empty()) return IoError("'", path, "' is not empty");
  entry.inode = kNone;
  Apply({{entry}});
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
