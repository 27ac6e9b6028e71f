#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/pass/pass.h"
#include "toolkit/pass/pipeline.h"

namespace onnxmill::internal {

// Over all the runs of one pass.
struct PassStatistics {
  std::string name;
  int64_t runs = 0;
  int64_t changes = 0;
  int64_t declined_matches = 0;
  double seconds = 0;
};

struct PassHooks {
  std::function<void(const Pass&)> before_pass;
  // After each run that changed the model, once the model is verified. An error ends the pipeline.
  std::function<absl::Status(const Pass&, const Model&)> after_change;
};

// Runs a pipeline of `passes` and keeps watch: it verifies the model before the first pass and
// after each change, and names the pass that broke it. Statistics are in order of first run.
absl::StatusOr<std::vector<PassStatistics>> RunPipeline(const Pipeline& pipeline,
                                                        const std::vector<Pass>& passes,
                                                        Model& model, PassContext& context,
                                                        const PassHooks& hooks = {});

}  // namespace onnxmill::internal
