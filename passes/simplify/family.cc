#include "passes/simplify/family.h"

#include "passes/simplify/passes.h"

namespace onnxmill {

PassFamily SimplifyFamily() {
  PassFamily family;
  family.passes = {
      RemoveDeadCodePass(), LiftConstantsPass(), RemoveIdentitiesPass(),
      MergeConstantsPass(), MergeRepeatsPass(),
  };
  Stage stage{.repeat = true};
  for (const Pass& pass : family.passes) stage.passes.push_back(pass.name);
  family.pipeline = {stage};
  return family;
}

Pipeline PreparePipeline() { return {{{"lift-constants"}}}; }

Pipeline CleanUpPipeline() {
  return {{{"remove-dead-code", "lift-constants", "remove-identities", "merge-constants",
            "merge-repeats"},
           /*repeat=*/true}};
}

Pipeline FinishPipeline() { return {}; }

}  // namespace onnxmill
