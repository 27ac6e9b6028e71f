#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "io/wire/file_plan.h"
#include "onnx/onnx_pb.h"
#include "toolkit/base/byte_source.h"

// The file that holds what a model can run without: doc strings, the properties of its parts,
// intermediate value_info, and large properties of the model. docs/large-models.md has the format.
namespace onnxmill::internal::io {

inline constexpr char kSidecarExtension[] = ".meta";
// Applications read the model's own properties, so those up to this size stay if they can.
inline constexpr int64_t kLargestKeptProperty = 64 << 10;

// The property by which a model names its sidecar.
struct SidecarMark {
  uint64_t checksum = 0;
  std::string location;
};

// Adds the mark, or replaces it.
void PutSidecarMark(const SidecarMark& mark, onnx::ModelProto& model);
std::optional<SidecarMark> TakeSidecarMark(onnx::ModelProto& model);

struct Sidecar {
  FilePlan file;
  uint64_t checksum = 0;
};

// Moves the metadata out of `model`, which is not marked yet. Gives nothing if it has none.
absl::StatusOr<std::optional<Sidecar>> SplitMetadata(onnx::ModelProto& model,
                                                     int64_t largest_kept_property);
// Drops the same. Returns whether there was any.
bool StripMetadata(onnx::ModelProto& model, int64_t largest_kept_property);

bool LooksLikeSidecar(const ByteSource& file);
// Says why `file` is not the sidecar of `model`, whose mark has been taken; nothing if it is.
absl::StatusOr<std::optional<std::string>> FindSidecarMismatch(const ByteSource& file,
                                                               const SidecarMark& mark,
                                                               onnx::ModelProto& model);
// Undoes SplitMetadata, given a file without a mismatch.
absl::Status AttachMetadata(const ByteSource& file, onnx::ModelProto& model);

}  // namespace onnxmill::internal::io
