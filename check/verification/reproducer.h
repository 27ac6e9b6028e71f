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
};

// Writes before.onnx, after.onnx, their inputs and a README. The models are cut down to the nodes
// between the last tensors that agree and the first that does not, if one is known.
absl::Status WriteReproducer(const WrongStep& step, const std::string& folder,
                             Resources& resources);

}  // namespace onnxmill::internal
