#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "io/file_system.h"
#include "io/source_file.h"

namespace onnxmill::internal {

class FolderSurvey;

enum class ExternalData { kAuto, kAlways, kNever };
enum class WeightsFormat { kRaw, kSafetensors };
enum class MetadataMode { kAuto, kKeep, kSplit, kStrip };

// Protobuf's limit is 2 GiB less one byte. The rest is left for what a runtime adds to a model.
inline constexpr int64_t kDefaultMaxProtoSize = (int64_t{1} << 31) - (1 << 20);

// Chrome's buffers end a little below 2 GiB.
inline constexpr int64_t kLargestBrowserFile = 2'000'000'000;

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
  // Names raw data files as transformers.js does: NAME.onnx_data, NAME.onnx_data_1 and so on. Data
  // files of either format are cut at kLargestBrowserFile, unless there is a shard size.
  bool for_browser = false;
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
  // A survey of the output's folder that a series of saves shares, or null.
  FolderSurvey* survey = nullptr;

  // The ceiling of each data file, or 0.
  int64_t largest_data_file() const {
    return shard_size == 0 && for_browser ? kLargestBrowserFile : shard_size;
  }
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

// Fails, as a usage error, on options that are out of range or contradict each other.
absl::Status ValidateSaveOptions(const SaveOptions& options);

}  // namespace onnxmill::internal
