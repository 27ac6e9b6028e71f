#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/load.h"
#include "io/save_options.h"
#include "toolkit/base/resources.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

struct SavedFile {
  SourceFile::Role role = SourceFile::Role::kModel;
  std::string path;
  int64_t size = 0;
};

struct SaveResult {
  // The models first.
  std::vector<SavedFile> files;
  std::vector<SaveStep> steps;
  std::vector<std::string> warnings;

  int64_t total_bytes() const;
};

// Plans every byte, then writes on all threads and publishes: at every instant `path` opens as the
// whole old model or the whole new one. A path that ends in .onnxtxt gets ONNX's text syntax.
absl::StatusOr<SaveResult> SaveModel(const Model& model, const std::string& path,
                                     const SaveOptions& options, Resources& resources);

struct NamedModel {
  const Model* model;
  std::string file_name;
};

// Saves the models into `folder` over one set of data files, which hold equal tensors once.
absl::StatusOr<SaveResult> SaveModelsSharingWeights(const std::vector<NamedModel>& models,
                                                    const std::string& folder,
                                                    const SaveOptions& options,
                                                    Resources& resources);

}  // namespace onnxmill::internal
