// The checkpoints of ONNX Runtime's training API: a FlatBuffer, and for large ones a file of the
// same name plus ".data". docs/training.md describes the format.

#pragma once

#include <variant>

#include "io/save.h"
#include "toolkit/pass/runtime.h"

namespace onnxmill::internal {

inline constexpr char kCheckpointDataSuffix[] = ".data";

struct Checkpoint {
  std::vector<NamedTensor> trained;
  std::vector<NamedTensor> frozen;
  // It has names and types, but neither shapes nor values.
  bool is_nominal = false;

  // These are read, never written.
  struct OptimizerGroup {
    std::string name;
    int64_t step = 0;
    float initial_learning_rate = 0;
  };
  std::vector<OptimizerGroup> optimizer_groups;
  std::vector<std::pair<std::string, std::variant<int64_t, double, std::string>>> properties;
  std::vector<SourceFile> files;
};

bool IsCheckpoint(const std::string& path);

// The values stay on disk, but are checked to be there. Every error names the path.
absl::StatusOr<Checkpoint> LoadCheckpoint(const std::string& path);

// Heeds external_data, dry_run, inputs, progress and before_publish. The format fixes the data
// file's name, so while an old pair is replaced the checkpoint is absent for an instant; it never
// stands beside the data of another. An old checkpoint with other contents may be the result of
// training, so it is renamed to PATH.old-N, with a warning.
absl::StatusOr<SaveResult> SaveCheckpoint(const Checkpoint& checkpoint, const std::string& path,
                                          const SaveOptions& options, Resources& resources);

}  // namespace onnxmill::internal
