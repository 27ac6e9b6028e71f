#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "io/source_file.h"
#include "toolkit/ir/model.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

namespace onnxmill::internal {

// What messages call a model that has no path.
inline constexpr char kPathless[] = "the model";

struct LoadOptions {
  // Turns a missing or short data file into a warning. Reading its tensors then fails.
  bool allow_absent_data = false;
  // Must outlive the model's tensors.
  FileSystem* file_system = &RealFileSystem();
};

struct LoadedModel {
  std::unique_ptr<Model> model;
  // Each file once, the model's own first, if it has one.
  std::vector<SourceFile> files;
  // The data files that allow_absent_data excused.
  std::vector<std::string> absent_files;
  std::vector<std::string> warnings;

  int64_t total_bytes() const;
  // Its path, or kPathless.
  std::string name() const;
};

// Reads the structure of an .onnx file of any size, or an .onnxtxt file, and re-attaches its
// metadata sidecar. Weights stay on disk, tied to their files. Every error names the path.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const LoadOptions& options = {});

// For a serialized model that has no path. Its data files are in `folder`; if that is empty, it
// may have none.
absl::StatusOr<LoadedModel> LoadModel(std::shared_ptr<const ByteSource> bytes,
                                      const std::string& folder);
// The same for one that is parsed. Its tensors are moved out of it.
absl::StatusOr<LoadedModel> LoadModel(onnx::ModelProto& proto, const std::string& folder);

}  // namespace onnxmill::internal
