#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "check/verification/verifier.h"

namespace onnxmill::internal {

// The model as one run of a pass left it.
struct Snapshot {
  std::string pass;
  std::unique_ptr<Model> model;
};

// Bisects `history`, which leads from the verifier's reference to a result that earned `failure`,
// for a pass that turns a right model into a wrong one. Unless `reproducer_folder` is empty, the
// nodes at fault are written there, under the name of the pass.
absl::StatusOr<Blame> FindCulprit(const std::vector<Snapshot>& history, const Verification& failure,
                                  const std::string& reproducer_folder, Verifier& verifier,
                                  OnnxRuntime& runtime);

}  // namespace onnxmill::internal
