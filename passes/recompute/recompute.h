#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/recompute/step.h"
#include "passes/training/options.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// Bytes or operations.
struct Amount {
  std::string formula;  // In the names of the inputs' dimensions; empty if there is none.
  bool depends_on_sizes = false;
  std::optional<double> number;  // If all those have a size.
};

struct RecomputeReport {
  struct Cluster {
    std::string name;
    bool is_compromise = false;
    int64_t occurrences = 0;
    int64_t recomputed = 0;  // The occurrences whose results are no longer kept.
    // For the first occurrence.
    Amount saved;
    Amount operations;
  };
  struct Peaks {
    int64_t before = 0;
    int64_t after = 0;
    double added_arithmetic = 0;  // As a share of the step's.
  };

  std::vector<Cluster> clusters;  // Those that save most come first.
  int64_t recomputed_nodes = 0;
  int64_t recomputed_blocks = 0;
  Amount kept_before;
  Amount kept_after;
  std::optional<Peaks> peaks;  // If the sizes are known.
  std::vector<std::string> warnings;
};

// For a model whose first output is the loss and whose last ones come of its gradients: has the
// backward pass compute again what it would otherwise keep from the forward pass. It fails if no
// plan meets the budget. `report` must outlive the pass.
Pass RecomputePass(RecomputeOptions options, StepInterface interface, RecomputeReport& report);

}  // namespace onnxmill::internal
