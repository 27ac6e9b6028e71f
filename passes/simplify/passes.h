#pragma once

#include "passes/target.h"
#include "toolkit/pass/pass.h"

// One pass per source file, which opens with its contract.
namespace onnxmill::internal {

Pass ApplyAlgebraPass();
Pass FoldConstantsPass();
Pass FoldIntoWeightsPass();
Pass FoldShapesPass();
Pass FormGemmPass();
Pass InlineBranchesPass();
Pass LiftConstantsPass();
Pass MergeBroadcastsPass();
Pass MergeCastsPass();
Pass MergeClipsPass();
Pass MergeConcatsPass();
Pass MergeConstantsPass();
Pass MergePadsPass(const KernelSupport& kernels);
Pass MergeRepeatsPass();
Pass MergeReshapesPass();
Pass MergeSlicesPass();
Pass MergeTransposesPass();
Pass RefreshDeclarationsPass();
Pass RemoveDeadCodePass();
Pass RemoveIdentitiesPass();
Pass RemoveSequencesPass();
Pass TieWeightsPass();
Pass UnflattenProductsPass();

}  // namespace onnxmill::internal
