#pragma once

#include <string>
#include <vector>

#include "io/checkpoint/checkpoint.h"

namespace onnxmill::internal::io {

// What lies at the path that a checkpoint is about to be saved to, and which of it must be kept:
// all but a checkpoint that holds the same as the new one.
class OldCheckpoint {
 public:
  // Compares the values, which reads them until the first difference.
  static absl::StatusOr<OldCheckpoint> Find(std::string path, const Checkpoint& next,
                                            bool next_has_data, Resources& resources);

  struct Renaming {
    std::string from;
    std::string to;
  };
  // The renamings that put the files to keep out of the way, in the order in which to do them.
  std::vector<Renaming> Renamings() const;
  // Whether it is a checkpoint with a data file, and both may go.
  bool IsDisposablePair() const;

 private:
  OldCheckpoint(std::string path, bool next_has_data)
      : path_(std::move(path)), next_has_data_(next_has_data) {}
  bool IsDisposable() const;

  std::string path_;
  bool next_has_data_;
  // Its files, if it holds the same as the new one.
  std::vector<SourceFile> disposable_;
};

}  // namespace onnxmill::internal::io
