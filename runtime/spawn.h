#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace onnxmill::internal {

// These start the program of runtime/worker, with `socket` as its standard input, and return its
// process id.

// From a file in memory.
absl::StatusOr<int> SpawnWorkerFromMemory(int socket);
// From a file under `temp_dir`, which is gone on return. Some systems allow only this.
absl::StatusOr<int> SpawnWorkerFromFile(int socket, const std::string& temp_dir);

}  // namespace onnxmill::internal
