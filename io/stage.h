#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "io/temporary_folder.h"
#include "toolkit/base/resources.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// A model that ONNX Runtime can run without a copy of its weights. Keep it for as long as the
// session.
struct StagedModel {
  // A serialized ModelProto whose large tensors point into files.
  std::string proto;
  // The value for session.model_external_initializers_file_folder_path.
  std::string data_folder;
  // Holds what had to be written out. Null if nothing had.
  std::unique_ptr<TemporaryFolder> spill;
};

// Tensors are pointed at where they already lie, inside an .onnx file too. Recipes, and whatever
// ONNX Runtime can't be pointed at, are written once to a folder under `temp_dir` (if empty, the
// system's).
absl::StatusOr<StagedModel> StageModel(const Model& model, const std::string& temp_dir,
                                       Resources& resources);

// Writes the large weights that staging would have to write into a folder under `temp_dir`, and
// makes `model` read them from there. Parts of it can then be staged again and again at no cost.
// Returns the folder, which must outlive those tensors; or null if nothing had to be written.
absl::StatusOr<std::unique_ptr<TemporaryFolder>> StoreWeights(Model& model,
                                                              const std::string& temp_dir,
                                                              Resources& resources);

}  // namespace onnxmill::internal
