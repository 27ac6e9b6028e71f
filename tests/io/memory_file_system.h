#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "io/file_system.h"

namespace onnxmill::internal {

// A file system in memory that can fail, and that knows what a power cut may leave of it. Paths are
// absolute; there are no symbolic links.
class MemoryFileSystem final : public FileSystem {
 public:
  MemoryFileSystem();
  ~MemoryFileSystem() override;

  // Called with its name before each operation that changes or syncs something. An error fails it.
  std::function<absl::Status(std::string_view operation)> before_change;
  int64_t free_bytes = INT64_MAX;
  bool has_hard_links = true;
  int64_t bytes_read() const { return bytes_read_; }

  // Makes a file, and its folders, as if they had always been there.
  void Put(const std::string& path, std::string contents);
  void SyncEverything();

  // What the next process would find if this one were killed now.
  std::unique_ptr<MemoryFileSystem> AfterKill() const;
  // What a power cut may leave now. Bytes that were not synced are lost. Of the changes to folders
  // that were not synced, all are lost, or none, or only one, or all but one.
  std::vector<std::unique_ptr<MemoryFileSystem>> AfterPowerCuts() const;

  struct Listed {
    std::string contents;
    int link_count = 0;
    uint64_t inode = 0;
    bool is_folder = false;
  };
  // Everything, by path.
  std::map<std::string, Listed> Listing() const;

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<File>> Create(const std::string& path) override;
  absl::StatusOr<std::optional<FileInfo>> Stat(const std::string& path, Links links) override;
  absl::StatusOr<std::string> RealPath(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override;
  absl::StatusOr<bool> MakeFolder(const std::string& path, int permissions) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status HardLink(const std::string& from, const std::string& to) override;
  absl::Status Remove(const std::string& path) override;
  absl::StatusOr<int64_t> FreeBytes(const std::string& /*folder*/) override { return free_bytes; }

 private:
  class OpenFile;
  struct Inode {
    bool is_folder = false;
    std::string bytes;
    std::string synced_bytes;
    std::map<std::string, size_t> entries;
    int64_t modified = 0;
    bool locked = false;
  };
  // An inode of kNone removes the name.
  struct Entry {
    size_t folder;
    std::string name;
    size_t inode;
  };
  // One that happens wholly or not at all.
  struct Change {
    std::vector<Entry> entries;
    bool synced = false;
  };
  static constexpr size_t kNone = SIZE_MAX;

  absl::Status Announce(std::string_view operation);
  size_t Find(std::string_view path) const;
  absl::StatusOr<Entry> EntryAt(const std::string& path) const;
  size_t AddInode(bool is_folder);
  void Apply(Change change);
  FileInfo InfoOf(size_t inode) const;
  std::unique_ptr<MemoryFileSystem> Replay(const std::function<bool(size_t)>& keeps,
                                           bool keeps_bytes) const;
  void ListInto(const std::string& path, size_t inode, std::map<std::string, Listed>& all) const;

  mutable std::recursive_mutex mutex_;
  std::vector<Inode> inodes_;  // The root first.
  std::vector<Change> history_;
  int64_t clock_ = 0;
  int64_t bytes_read_ = 0;
};

}  // namespace onnxmill::internal
