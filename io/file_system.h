#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// The interface behind which all system calls on files sit. Every error is an IoError that names
// the path and the cause.
namespace onnxmill::internal {

// The same for every name of one file.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  auto operator<=>(const FileId&) const = default;
};

struct FileInfo {
  enum class Kind { kRegular, kFolder, kSymlink, kOther };

  Kind kind = Kind::kOther;
  FileId id;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int link_count = 0;
  int permissions = 0;

  bool is_regular() const { return kind == Kind::kRegular; }
  bool is_folder() const { return kind == Kind::kFolder; }
  // Whether both describe one file, unchanged in between. An id alone may be used again.
  bool SameVersion(const FileInfo& other) const {
    return id == other.id && size == other.size && modified_ns == other.modified_ns;
  }
};

// An open file or folder. Several threads may use it at once.
class File {
 public:
  virtual ~File() = default;

  virtual absl::StatusOr<FileInfo> Stat() const = 0;
  // These move exactly the bytes asked for, or fail.
  virtual absl::Status ReadAt(int64_t offset, int64_t count, void* out) const = 0;
  virtual absl::Status WriteAt(int64_t offset, std::string_view bytes) = 0;
  // Has the system copy a range of `source` here. False if it did not: read and write instead.
  virtual bool TryCopy(const File& source, int64_t from, int64_t count, int64_t offset) = 0;
  // Gives an empty file its size, all zeros, and claims the space where the system can.
  virtual absl::Status Allocate(int64_t size) = 0;
  virtual absl::Status SetPermissions(int permissions) = 0;
  // A hint that a range is final, so that Sync has less to wait for.
  virtual void StartWriteBack(int64_t offset, int64_t count) = 0;
  // Makes a file's bytes, or a folder's entries, survive a power cut.
  virtual absl::Status Sync() = 0;
  // Takes an advisory lock until this is closed. False only if another holds it.
  virtual bool TryLock() = 0;
};

class FileSystem {
 public:
  enum class Links { kFollow, kDontFollow };

  virtual ~FileSystem() = default;

  // Opens a file or a folder for reading.
  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) = 0;
  // Makes a file that must not exist yet.
  virtual absl::StatusOr<std::unique_ptr<File>> Create(const std::string& path) = 0;
  // Gives nothing if there is no such file.
  virtual absl::StatusOr<std::optional<FileInfo>> Stat(const std::string& path, Links links) = 0;
  // The absolute path, without symbolic links, of something that exists.
  virtual absl::StatusOr<std::string> RealPath(const std::string& path) = 0;
  // The names in a folder, sorted.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& folder) = 0;
  // False if the name is taken.
  virtual absl::StatusOr<bool> MakeFolder(const std::string& path, int permissions) = 0;
  // Replaces `to` in one step.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  virtual absl::Status HardLink(const std::string& from, const std::string& to) = 0;
  // Removes a file, a link or an empty folder, if there is one.
  virtual absl::Status Remove(const std::string& path) = 0;
  virtual absl::StatusOr<int64_t> FreeBytes(const std::string& folder) = 0;
};

FileSystem& RealFileSystem();

// Paths as text. The folder of "a" is ".", and JoinPath(".", "a") is "a".
std::string FolderOf(std::string_view path);
std::string NameOf(std::string_view path);
std::string JoinPath(std::string_view folder, std::string_view name);

// What `path` leads to; nothing if that can't be told.
std::optional<FileInfo> FindFile(const std::string& path, FileSystem& files = RealFileSystem());
bool IsFolder(const std::string& path);
absl::StatusOr<std::string> ReadSmallFile(const std::string& path,
                                          FileSystem& files = RealFileSystem());
// Makes the folder if need be, and replaces the file in one step.
absl::Status WriteSmallFile(const std::string& path, std::string_view contents,
                            FileSystem& files = RealFileSystem());
// Tries whether WriteSmallFile would work, and leaves nothing behind.
absl::Status CheckWritable(const std::string& path, FileSystem& files = RealFileSystem());
// Makes a folder and those above it. Returns the ones that were missing, outermost first.
absl::StatusOr<std::vector<std::string>> MakeFolders(const std::string& path,
                                                     FileSystem& files = RealFileSystem());
absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path,
                                                    FileSystem& files = RealFileSystem());
// Removes a folder with all in it. Follows no links.
absl::Status RemoveTree(const std::string& path, FileSystem& files = RealFileSystem());

// For a name that no other job will pick.
std::string RandomDigits();

}  // namespace onnxmill::internal
