#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "api/options/options.h"
#include "api/reports/rendering.h"
#include "io/load.h"

namespace onnxmill::internal {

// What one run of a model costs.
struct Profile {
  struct Time {
    int64_t nodes = 0;
    double seconds = 0;
  };
  struct Work {
    int64_t nodes = 0;
    int64_t operations = 0;
    int64_t bytes = 0;  // Read and written.
  };

  std::string name;
  std::map<std::string, std::string> inputs;  // Their types, such as "int64[2,7]".
  int64_t runs = 0;
  // Measured, in the graph that ONNX Runtime has optimized.
  double seconds = 0;
  std::map<std::string, Time> operators;
  std::map<std::string, Time> modules;
  // Computed from the shapes of the main graph as it is written.
  std::map<std::string, Work> work;
  Work total_work;
  int64_t weight_bytes = 0;
  int64_t peak_activation_bytes = 0;
  int64_t unsized_nodes = 0;  // Those that the sums leave out.
};

// Runs one or two models on the same inputs, one after the other, at the runtime's default
// settings. It writes no report.
absl::StatusOr<std::vector<Profile>> ProfileModels(const std::vector<LoadedModel>& models,
                                                   const Options& options);

Rendering Render(const std::vector<Profile>& profiles);

}  // namespace onnxmill::internal
