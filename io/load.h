#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "io/source_file.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

struct LoadOptions {
  // Turns a missing or short data file into a warning. Reading its tensors then fails.
  bool allow_absent_data = false;
  // Must outlive the model's tensors.
  FileSystem* file_system = &RealFileSystem();
};

struct LoadedModel {
  std::unique_ptr<Model> model;
  // Each file once, the model's own first.
  std::vector<SourceFile> files;
  // The data files that allow_absent_data excused.
  std::vector<std::string> absent_files;
  std::vector<std::string> warnings;

  int64_t total_bytes() const;
};

// Reads the structure of an .onnx file of any size, or an .onnxtxt file, and re-attaches its
// metadata sidecar. Weights stay on disk, tied to their files. Every error names the path.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const LoadOptions& options = {});

}  // namespace onnxmill::internal
