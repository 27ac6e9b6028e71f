#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "toolkit/base/resources.h"

// A folder of models with the files that go with them, such as a Hugging Face export.
namespace onnxmill::internal {

// One folder of the tree that has files.
struct FolderContents {
  std::string path;  // Relative to the top; "." for the top itself.
  std::vector<std::string> models;
  // Configuration, tokenizers and the like: not the models' data files or sidecars.
  std::vector<std::string> others;
};

struct ModelTree {
  std::vector<FolderContents> folders;
  // For each thing that was left out, apart from .git, .cache and our working files.
  std::vector<std::string> warnings;
};

// Finds the .onnx files at any depth, in order of their names. `skip` is a folder not to enter.
absl::StatusOr<ModelTree> ListModelTree(const std::string& top, const std::string& skip,
                                        FileSystem& files = RealFileSystem());

// Copies what the names lead to as regular files, each of which appears whole or not at all.
absl::Status CopyFiles(const std::string& from_folder, const std::vector<std::string>& names,
                       const std::string& to_folder, Resources& resources,
                       FileSystem& files = RealFileSystem());

}  // namespace onnxmill::internal
