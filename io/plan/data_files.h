#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/save_options.h"
#include "io/wire/file_plan.h"

namespace onnxmill::internal::io {

struct DataEntry {
  std::string_view name;
  Tensor tensor;
};

struct DataFiles {
  struct Place {
    size_t file = 0;
    int64_t offset = 0;
  };

  std::vector<FilePlan> files;
  std::vector<Place> places;  // One for each tensor.
};

// Lays the tensors out, by the options' format, alignment and shard size, in STEM.data or
// STEM.safetensors, or in shards such as STEM.00001-of-00003.data.
DataFiles PlanDataFiles(const std::vector<DataEntry>& tensors, const std::string& stem,
                        const SaveOptions& options);

std::string DataFileName(std::string_view stem, size_t index, size_t count,
                         const SaveOptions& options);

// The stem of a name that we would give a data file or a sidecar; empty for any other name.
std::string_view StemOfCompanion(std::string_view name);
// The same for the names of SaveOptions::for_browser. Exporters use those too, so they are ours
// only in such a save.
std::string_view StemOfBrowserData(std::string_view name);

}  // namespace onnxmill::internal::io
