// Weights in files that no model names.

#pragma once

#include <map>

#include "io/source_file.h"
#include "toolkit/base/byte_source.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Every error names the path.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const std::string& path);
// For a file under /proc/self/fd, which stays open however many others are.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenNamelessBytes(const std::string& path);
std::shared_ptr<const ByteSource> OwnBytes(std::string bytes);

absl::StatusOr<std::map<std::string, Tensor>> LoadSafetensors(const std::string& path);

// Puts the files that the model's tensors are read from at the front of `files`, unless they are
// among them, so that a save leaves them alone.
void AddFilesBehind(const Model& model, std::vector<SourceFile>& files);

}  // namespace onnxmill::internal
