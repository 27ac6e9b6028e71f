#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/edit/options.h"
#include "passes/fusion/options.h"
#include "passes/generation/options.h"
#include "passes/goal.h"
#include "passes/precision/options.h"
#include "passes/quantize/options.h"

namespace onnxmill::internal {

// `optimize` simplifies and fuses; `convert` changes only what is asked.
enum class Job { kOptimize, kConvert };

struct PassOptions {
  Goal goal;
  EditOptions edit;
  FusionOptions fusion;
  GenerationOptions generation;
  PrecisionOptions precision;
  QuantizeOptions quantize;

  // Passes and pipelines to run in place of the job's own simplification and fusion.
  std::optional<std::vector<std::string>> passes;
  // Valid RE2 patterns: passes to leave out.
  std::vector<std::string> skip;
};

}  // namespace onnxmill::internal
