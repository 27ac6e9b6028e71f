#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "api/jobs/obstacles.h"
#include "api/options/options.h"
#include "api/reports/json.h"
#include "api/reports/rendering.h"
#include "api/reports/report.h"
#include "io/load.h"
#include "io/source_file.h"

namespace onnxmill::internal {

// What `inspect` finds out about a model.
struct Inspection {
  struct Port {
    std::string name;
    std::string type;
    bool has_default = false;
  };
  struct Weight {
    std::string name;
    DataType type;
    Dims dims;
    int64_t bytes = 0;
    int64_t uses = 0;
    // The other names by which --exclude knows it.
    std::vector<std::string> aliases;
  };
  // Tensors with the same contents that are stored separately.
  struct Duplicates {
    std::vector<std::string> names;
    int64_t bytes_each = 0;

    int64_t wasted_bytes() const { return bytes_each * (std::ssize(names) - 1); }
  };

  std::vector<SourceFile> files;
  std::vector<std::string> absent_files;
  int64_t ir_version = 0;
  std::string producer;
  std::vector<Opset> opsets;
  std::vector<std::pair<std::string, std::string>> properties;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  ModelSummary summary;
  int64_t functions = 0;

  int64_t weight_bytes = 0;
  int64_t constant_bytes = 0;
  int64_t metadata_bytes = 0;
  int64_t structure_bytes = 0;
  // The initializers, and the Constants that are more than a few numbers. Largest first.
  std::vector<Weight> weights;
  // Most wasteful first. Tensors whose data is absent are not compared.
  std::vector<Duplicates> duplicates;
  // Both only with --target.
  std::string target;
  std::vector<ObstacleGroup> obstacles;
  std::vector<std::string> warnings;

  int64_t duplicate_bytes() const;
};

// Reads only as much of the weights as it takes to find the duplicates.
absl::StatusOr<Rendering> InspectModel(const LoadedModel& loaded, const Options& options);
absl::StatusOr<Rendering> InspectCheckpoint(const std::string& path);
// Each model in it, at any depth.
absl::StatusOr<Rendering> InspectFolder(const std::string& top, const Options& options);
// Any of those. A model's data may be absent.
absl::StatusOr<Rendering> InspectFile(const std::string& path, const Options& options);

// The text shows the heads of the long lists, and leaves the warnings to the caller.
std::string InspectionToText(const Inspection& inspection);
Json InspectionToJson(const Inspection& inspection);
Json SourceFilesToJson(const std::vector<SourceFile>& files);

}  // namespace onnxmill::internal
