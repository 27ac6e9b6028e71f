#pragma once

#include <string>

#include "absl/status/status.h"
#include "check/verification/divergence.h"
#include "check/verification/verification.h"

namespace onnxmill::internal {

struct WrongStep {
  const Model& before;
  const Model& after;
  const Sample& sample;
  const Divergence& divergence;
  const Blame& blame;
  double tolerance;
  bool for_gpu;
  // Otherwise `after` does not load, or has lost a part of its interface.
  bool has_failed_on_sample;
};

// Writes before.onnx, after.onnx, their inputs and a README. The models are cut down to the nodes
// between the last tensors that agree and the first that does not, if those alone show the
// mismatch when they are run. If the whole models don't either, it fails and writes nothing.
absl::Status WriteReproducer(const WrongStep& step, const std::string& folder,
                             OnnxRuntime& runtime);

}  // namespace onnxmill::internal
