#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "io/wire/sources.h"
#include "onnx/onnx_pb.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal::io {

// Whether a file is under a folder, given both without links. The Hugging Face cache counts: there,
// each file under X/snapshots is a link into X/blobs.
bool BelongsToFolder(const std::string& real_path, const std::string& real_folder);

// Finds the files that a model's locations name, and opens each once.
class ExternalFiles {
 public:
  struct Opened {
    std::string path;
    std::shared_ptr<const InputFile> file;
  };

  ExternalFiles(const std::string& model_path, bool allow_absent, FileSystem& files);

  // The path that a location stands for, whether or not a file is there. It fails if the location
  // leads out of the model's folder.
  absl::StatusOr<std::string> Locate(const std::string& location) const;
  // A handle for a tensor whose data_location is EXTERNAL. It fails unless all its bytes are there.
  absl::StatusOr<Tensor> Resolve(const onnx::TensorProto& proto);

  // In order of first use.
  const std::vector<Opened>& opened() const { return opened_; }
  const std::vector<std::string>& absent_paths() const { return absent_paths_; }

 private:
  struct Entry {
    std::string path;
    std::shared_ptr<const InputFile> file;  // Null if there is none.
    std::shared_ptr<const ByteSource> stand_in;
  };

  absl::StatusOr<Entry*> Open(const std::string& location);

  std::string folder_;
  // Where the model's own links lead. Data may lie under either.
  std::string real_folder_;
  std::string folder_of_real_file_;
  bool allow_absent_;
  FileSystem& files_;
  absl::flat_hash_map<std::string, Entry> by_location_;
  absl::btree_map<FileId, std::shared_ptr<const InputFile>> by_id_;
  std::vector<Opened> opened_;
  std::vector<std::string> absent_paths_;
};

}  // namespace onnxmill::internal::io
