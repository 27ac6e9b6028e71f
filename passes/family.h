#pragma once

#include <vector>

#include "passes/goal.h"
#include "passes/target.h"
#include "toolkit/pass/pass.h"
#include "toolkit/pass/pipeline.h"

namespace onnxmill::internal {

// What one folder of passes offers, given its options.
struct PassFamily {
  // All of them, asked for or not, so that --passes can name any.
  std::vector<Pass> passes;
  // What the options ask for. May be empty.
  Pipeline pipeline;
};

}  // namespace onnxmill::internal
