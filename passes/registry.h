#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/options.h"
#include "toolkit/pass/pass.h"
#include "toolkit/pass/pipeline.h"

namespace onnxmill::internal {

struct NamedPipeline {
  std::string name;
  std::string summary;
  Pipeline pipeline;
};

// Every pass and pipeline, set up for one job.
struct Registry {
  std::vector<Pass> passes;
  std::vector<NamedPipeline> pipelines;
  // What the job and its options come to.
  Pipeline selected;
  // How many of its first stages do the same whatever precision is asked for.
  size_t common_stages = 0;
};

// The caller's `own` passes run after `prepare`, unless the options list the passes to run. Those
// that repeat also run in each round of simplification. Every error is one of usage.
absl::StatusOr<Registry> MakeRegistry(Job job, const PassOptions& options,
                                      const std::vector<Pass>& own = {});

}  // namespace onnxmill::internal
