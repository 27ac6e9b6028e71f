#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "api/reports/json.h"

// --cache-dir: one JSON file per result, named by a hash of this program, the settings, the files
// that those name, and the model's own file. It lists the hashes of the model's other files and of
// the outputs, and counts only while they hold.
namespace onnxmill::internal {

bool UsesCache(const Options& options);

// Of the running program. Found once.
absl::StatusOr<std::string> ProgramHash();

struct CacheSlot {
  std::string path;
  Json result;  // Null unless there is a valid one.
  Json inputs;  // The hashes of the model's other files, from before any work on it.
};

// `purpose` keeps different jobs on one model apart. Fails if the model can't be loaded.
absl::StatusOr<CacheSlot> FindCacheSlot(std::string_view purpose, const std::string& model,
                                        const Options& options);
absl::Status FillCacheSlot(CacheSlot slot, Json result, const std::vector<SavedFile>& outputs = {});

}  // namespace onnxmill::internal
