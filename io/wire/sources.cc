#include "io/wire/sources.h"

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>

#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

// Together well under the usual limit of 1,024 descriptors.
constexpr int kMostKeptOpen = 256;
constexpr int kRecentCount = 32;

std::atomic<int> kept_open = 0;

// The files that were last opened again, so that a run of reads opens its file once.
class RecentFiles {
 public:
  static RecentFiles& Get() {
    static auto* const instance = new RecentFiles;
    return *instance;
  }

  std::shared_ptr<const File> Find(const InputFile* owner) {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.owner == owner) return entry.file;
    }
    return nullptr;
  }

  void Add(const InputFile* owner, std::shared_ptr<const File> file) {
    const std::lock_guard lock(mutex_);
    entries_[next_++ % kRecentCount] = {owner, std::move(file)};
  }

  void Forget(const InputFile* owner) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.owner == owner) entry = {};
    }
  }

 private:
  struct Entry {
    const InputFile* owner = nullptr;
    std::shared_ptr<const File> file;
  };

  std::mutex mutex_;
  std::array<Entry, kRecentCount> entries_;
  size_t next_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const InputFile>> InputFile::Open(const std::string& path, Keep keep,
                                                                 FileSystem& files) {
  std::shared_ptr<InputFile> input(new InputFile(files));
  input->path_ = path;
  MILL_ASSIGN_OR_RETURN(std::unique_ptr<File> file, files.Open(path));
  MILL_ASSIGN_OR_RETURN(input->info_, file->Stat());
  // A file that is reached through /proc/self/fd may have no path.
  input->real_path_ = files.RealPath(path).value_or(path);
  if (keep == Keep::kAlways || kept_open < kMostKeptOpen) {
    input->kept_ = std::move(file);
    ++kept_open;
  }
  return input;
}

InputFile::~InputFile() {
  if (kept_) {
    --kept_open;
  } else {
    RecentFiles::Get().Forget(this);
  }
}

absl::Status InputFile::ReadAt(int64_t offset, int64_t count, void* out) const {
  MILL_ASSIGN_OR_RETURN(const auto file, Acquire());
  absl::Status read = file->ReadAt(offset, count, out);
  MILL_RETURN_IF_ERROR(CheckSame(*file));
  return read;
}

absl::StatusOr<std::shared_ptr<const File>> InputFile::Acquire() const {
  if (kept_) return kept_;
  if (auto recent = RecentFiles::Get().Find(this)) return recent;
  MILL_ASSIGN_OR_RETURN(std::shared_ptr<const File> file, files_.Open(real_path_));
  MILL_RETURN_IF_ERROR(CheckSame(*file));
  RecentFiles::Get().Add(this, file);
  return file;
}

absl::Status InputFile::CheckUnchanged() const {
  MILL_ASSIGN_OR_RETURN(const auto file, Acquire());
  return CheckSame(*file);
}

absl::Status InputFile::CheckSame(const File& file) const {
  MILL_ASSIGN_OR_RETURN(const FileInfo now, file.Stat());
  if (now.SameVersion(info_)) return absl::OkStatus();
  return IoError("'", path_, "' changed after the model was loaded; load it again");
}

absl::Status MemorySource::ReadAt(int64_t offset, int64_t count, void* out) const {
  if (offset < 0 || count < 0 || count > size() - offset) return InternalError("read past the end");
  std::memcpy(out, bytes_.data() + offset, count);
  return absl::OkStatus();
}

absl::Status AbsentSource::ReadAt(int64_t /*offset*/, int64_t /*count*/, void* /*out*/) const {
  return ModelError("the data file '", path_, "' is missing or incomplete");
}

}  // namespace onnxmill::internal::io
