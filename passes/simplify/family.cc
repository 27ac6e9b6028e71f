#include "passes/simplify/family.h"

#include "passes/simplify/passes.h"

namespace onnxmill::internal {

PassFamily SimplifyFamily(const Goal& goal) {
  PassFamily family;
  // Sharing comes before folding, so that a weight that many layers transpose is folded once.
  family.passes = {
      RemoveDeadCodePass(),  LiftConstantsPass(),
      InlineBranchesPass(),  RemoveIdentitiesPass(),
      MergeConstantsPass(),  MergeRepeatsPass(),
      FoldConstantsPass(),   FoldShapesPass(),
      RemoveSequencesPass(), MergeCastsPass(),
      MergeReshapesPass(),   MergeTransposesPass(),
      MergeSlicesPass(),     MergeConcatsPass(),
      MergeBroadcastsPass(), MergePadsPass(*goal.target->kernels),
      MergeClipsPass(),      ApplyAlgebraPass(),
      FormGemmPass(),        FoldIntoWeightsPass(),
      TieWeightsPass(),      DropZeroStatesPass(),
  };
  Stage stage{.repeat = true};
  for (const Pass& pass : family.passes) stage.passes.push_back(pass.name);
  family.pipeline = {stage};
  family.passes.push_back(MergeQdqPass());
  family.passes.push_back(UnflattenProductsPass());
  family.passes.push_back(RefreshDeclarationsPass());
  return family;
}

Pipeline PreparePipeline() { return {{{"inline-functions", "lift-constants"}}}; }

Pipeline CleanUpPipeline() {
  return {{{"remove-dead-code", "lift-constants", "remove-identities", "merge-constants",
            "merge-repeats"},
           /*repeat=*/true}};
}

Pipeline FinishPipeline() { return {{{"refresh-declarations", "set-ir-version"}}}; }

}  // namespace onnxmill::internal
