// The real file system, on Linux.

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>

#include "io/file_system.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status Failure(std::string_view action, std::string_view path, int error = errno) {
  const bool full = error == ENOSPC || error == EDQUOT;
  return IoError("can't ", action, " '", path, "': ", std::generic_category().message(error),
                 full ? "; free some space, or write to another disk" : "");
}

FileInfo InfoOf(const struct stat& status) {
  using Kind = FileInfo::Kind;
  Kind kind = Kind::kOther;
  if (S_ISREG(status.st_mode)) kind = Kind::kRegular;
  if (S_ISDIR(status.st_mode)) kind = Kind::kFolder;
  if (S_ISLNK(status.st_mode)) kind = Kind::kSymlink;
  return {.kind = kind,
          .id = {status.st_dev, status.st_ino},
          .size = status.st_size,
          .modified_ns = static_cast<int64_t>(status.st_mtim.tv_sec * 1'000'000'000ULL +
                                              status.st_mtim.tv_nsec),
          .link_count = static_cast<int>(status.st_nlink),
          .permissions = static_cast<int>(status.st_mode & 0777)};
}

class PosixFile final : public File {
 public:
  PosixFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  ~PosixFile() override {
    // A forked child shares the descriptor. Closing alone would leave the lock with that child.
    if (locking_process_ != 0 && locking_process_ == getpid()) flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }

  absl::StatusOr<FileInfo> Stat() const override {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) return Failure("examine", path_);
    return InfoOf(status);
  }

  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override {
    for (int64_t done = 0; done < count;) {
      const ssize_t moved =
          pread(descriptor_, static_cast<char*>(out) + done, count - done, offset + done);
      if (moved == 0) return IoError("'", path_, "' became shorter while it was in use; try again");
      if (moved < 0 && errno != EINTR) return Failure("read", path_);
      done += std::max<ssize_t>(moved, 0);
    }
    return absl::OkStatus();
  }

  absl::Status WriteAt(int64_t offset, std::string_view bytes) override {
    for (int64_t done = 0; done < std::ssize(bytes);) {
      const ssize_t moved = pwrite(descriptor_, &bytes[done], bytes.size() - done, offset + done);
      if (moved < 0 && errno != EINTR) return Failure("write", path_);
      done += std::max<ssize_t>(moved, 0);
    }
    return absl::OkStatus();
  }

  bool TryCopy(const File& source, int64_t from, int64_t count, int64_t offset) override {
    const auto* file = dynamic_cast<const PosixFile*>(&source);
    if (!file) return false;
    loff_t in = from;
    loff_t out = offset;
    while (in < from + count) {
      if (copy_file_range(file->descriptor_, &in, descriptor_, &out, from + count - in, 0) <= 0) {
        return false;
      }
    }
    return true;
  }

  absl::Status Allocate(int64_t size) override {
    if (size == 0 || fallocate(descriptor_, 0, 0, size) == 0) return absl::OkStatus();
    const bool no_room = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    if (no_room || ftruncate(descriptor_, size) != 0) return Failure("write", path_);
    return absl::OkStatus();
  }

  absl::Status SetPermissions(int permissions) override {
    return fchmod(descriptor_, permissions) == 0 ? absl::OkStatus() : Failure("protect", path_);
  }

  void StartWriteBack(int64_t offset, int64_t count) override {
    sync_file_range(descriptor_, offset, count, SYNC_FILE_RANGE_WRITE);
  }

  absl::Status Sync() override {
    // Some file systems can't sync a folder, and say so with EINVAL.
    return fsync(descriptor_) == 0 || errno == EINVAL ? absl::OkStatus() : Failure("sync", path_);
  }

  bool TryLock() override {
    locking_process_ = getpid();
    return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }

 private:
  int descriptor_;
  std::string path_;
  pid_t locking_process_ = 0;
};

class PosixFileSystem final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return Failure("open", path);
    return std::make_unique<PosixFile>(descriptor, path);
  }

  absl::StatusOr<std::unique_ptr<File>> Create(const std::string& path) override {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) return Failure("create", path);
    return std::make_unique<PosixFile>(descriptor, path);
  }

  absl::StatusOr<std::optional<FileInfo>> Stat(const std::string& path, Links links) override {
    struct stat status{};
    const int flags = links == Links::kFollow ? 0 : AT_SYMLINK_NOFOLLOW;
    if (fstatat(AT_FDCWD, path.c_str(), &status, flags) == 0) return InfoOf(status);
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return std::nullopt;
    return Failure("examine", path);
  }

  absl::StatusOr<std::string> RealPath(const std::string& path) override {
    char resolved[PATH_MAX];
    if (!realpath(path.c_str(), resolved)) return Failure("resolve", path);
    return std::string(resolved);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    DIR* stream = opendir(folder.c_str());
    if (!stream) return Failure("list", folder);
    std::vector<std::string> names;
    errno = 0;
    while (const dirent* entry = readdir(stream)) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      errno = 0;
    }
    const int error = errno;
    closedir(stream);
    if (error != 0) return Failure("list", folder, error);
    std::ranges::sort(names);
    return names;
  }

  absl::StatusOr<bool> MakeFolder(const std::string& path, int permissions) override {
    if (mkdir(path.c_str(), permissions) == 0) return true;
    if (errno == EEXIST) return false;
    return Failure("create the folder", path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Failure("replace", to);
  }

  absl::Status HardLink(const std::string& from, const std::string& to) override {
    return link(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Failure("link", to);
  }

  absl::Status Remove(const std::string& path) override {
    return remove(path.c_str()) == 0 || errno == ENOENT ? absl::OkStatus()
                                                        : Failure("remove", path);
  }

  absl::StatusOr<int64_t> FreeBytes(const std::string& folder) override {
    struct statvfs status{};
    if (statvfs(folder.c_str(), &status) != 0) return Failure("examine", folder);
    // Some network and user-space file systems report no size at all.
    if (status.f_blocks == 0 || status.f_frsize == 0) return INT64_MAX;
    return std::min<uint64_t>(status.f_bavail, INT64_MAX / status.f_frsize) * status.f_frsize;
  }
};

}  // namespace

FileSystem& RealFileSystem() {
  static PosixFileSystem files;
  return files;
}

}  // namespace onnxmill::internal
