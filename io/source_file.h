#pragma once

#include <string>

#include "io/file_system.h"

namespace onnxmill::internal {

// One of the files that a model came from.
struct SourceFile {
  enum class Role { kModel, kData, kMetadata };

  Role role = Role::kModel;
  std::string path;  // The model's path as given, or a location joined to its folder.
  FileInfo info;
};

}  // namespace onnxmill::internal
