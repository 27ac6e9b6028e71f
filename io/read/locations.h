#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"

namespace onnxmill::internal::io {

// The paths of the data files and the sidecar that the model at `path` names, found without
// loading it. A model is known by its contents, so `path` may have any ending. None if there is no
// model there; an error only if the file can't be read.
absl::StatusOr<std::vector<std::string>> FilesNamedBy(const std::string& path, FileSystem& files);

}  // namespace onnxmill::internal::io
