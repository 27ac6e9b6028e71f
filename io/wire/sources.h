#pragma once

#include <memory>
#include <string>

#include "io/file_system.h"
#include "toolkit/base/byte_source.h"

namespace onnxmill::internal::io {

// A file that tensors are read from. It stays open, and so outlives its path. Once the process
// holds many, further ones are opened again as they are needed, and fail if they were replaced.
// A read fails if the file was written to since it was opened.
class InputFile final : public ByteSource {
 public:
  enum class Keep { kAlways, kIfFew };

  static absl::StatusOr<std::shared_ptr<const InputFile>> Open(const std::string& path, Keep keep,
                                                               FileSystem& files);
  ~InputFile() override;

  std::string name() const override { return path_; }
  int64_t size() const override { return info_.size; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override;

  // Both as they were when the file was opened.
  const FileInfo& info() const { return info_; }
  const std::string& real_path() const { return real_path_; }

  absl::StatusOr<std::shared_ptr<const File>> Acquire() const;
  // Fails if the file was written to since it was opened.
  absl::Status CheckUnchanged() const;

 private:
  explicit InputFile(FileSystem& files) : files_(files) {}
  absl::Status CheckSame(const File& file) const;

  FileSystem& files_;
  std::string path_;
  std::string real_path_;
  FileInfo info_;
  std::shared_ptr<const File> kept_;
};

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

  std::string name() const override { return "memory"; }
  int64_t size() const override { return std::ssize(bytes_); }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override;

 private:
  std::string bytes_;
};

// Stands for a data file that is missing or short.
class AbsentSource final : public ByteSource {
 public:
  explicit AbsentSource(std::string path) : path_(std::move(path)) {}

  std::string name() const override { return path_; }
  int64_t size() const override { return 0; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override;

 private:
  std::string path_;
};

}  // namespace onnxmill::internal::io
