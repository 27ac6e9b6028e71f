#pragma once

#include <memory>
#include <string>

#include "io/file_system.h"

namespace onnxmill::internal {

// A private folder that removes itself. The next one made beside it clears what a kill left.
class TemporaryFolder {
 public:
  // An empty `parent` stands for $TMPDIR, or else /tmp.
  static absl::StatusOr<std::unique_ptr<TemporaryFolder>> Make(
      const std::string& parent = "", FileSystem& files = RealFileSystem());
  ~TemporaryFolder();

  // Absolute, and without symbolic links.
  const std::string& path() const { return path_; }

 private:
  TemporaryFolder(std::string path, std::unique_ptr<File> lock, FileSystem& files);

  std::string path_;
  std::unique_ptr<File> lock_;
  FileSystem& files_;
};

}  // namespace onnxmill::internal
