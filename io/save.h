#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "io/load.h"
#include "toolkit/base/resources.h"
#include "toolkit/ir/model.h"

namespace onnxmill {

enum class ExternalData { kAuto, kAlways, kNever };
enum class WeightsFormat { kRaw, kSafetensors };
enum class MetadataMode { kAuto, kKeep, kSplit, kStrip };

// Protobuf's limit is 2 GiB less one byte. The rest is left for what a runtime adds to a model.
inline constexpr int64_t kDefaultMaxProtoSize = (int64_t{1} << 31) - (1 << 20);

struct SaveOptions {
  // With kAuto, a shard size or safetensors asks for data files too.
  ExternalData external_data = ExternalData::kAuto;
  int64_t max_proto_size = kDefaultMaxProtoSize;
  // The ceiling of each data file, or 0. A larger tensor gets a file to itself.
  int64_t shard_size = 0;
  // A power of two that every offset in a data file is a multiple of. 0 stands for 4096 for tensors
  // of 64 KiB or more and 64 for the rest.
  int64_t align = 0;
  WeightsFormat weights_format = WeightsFormat::kRaw;
  MetadataMode metadata = MetadataMode::kAuto;
  // Plans and checks, but writes nothing.
  bool dry_run = false;

  // LoadedModel::files of each input, one list after another. None of them is overwritten or
  // removed unless its model is being replaced.
  std::vector<SourceFile> inputs;
  // Called from any thread, one call at a time.
  std::function<void(int64_t bytes_done, int64_t bytes_total)> progress;
  // Called for each model in turn, with a path at which it is complete and loadable but not yet
  // published. An error ends the save and leaves the output as it was.
  std::function<absl::Status(const std::string& path)> before_publish;
  FileSystem* file_system = &RealFileSystem();
};

// What the saver did beyond writing one file, in the order in which it resorts to them.
enum class SaveStep {
  kExternalInitializers,
  kExternalConstants,
  kExternalSmallTensors,
  kSplitMetadata,
  kStripMetadata,
};

// For reports: "external-initializers".
std::string_view StepName(SaveStep step);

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

// Fails, as a usage error, on options that are out of range or contradict each other.
absl::Status ValidateSaveOptions(const SaveOptions& options);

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

}  // namespace onnxmill
