#pragma once

#include "passes/target.h"
#include "toolkit/pass/pass.h"

// One pass per source file, which opens with its contract.
namespace onnxmill::internal {

Pass ApplyAlgebraPass();
Pass DropZeroStatesPass();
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
Pass MergeQdqPass();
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

// The bodies of two of them, which merge-qdq runs too.
enum class QdqPairs { kKeep, kChange };
absl::StatusOr<int64_t> FoldConstants(QdqPairs pairs, Model& model, PassContext& context);
absl::StatusOr<int64_t> MergeRepeats(QdqPairs pairs, Model& model, PassContext& context);

}  // namespace onnxmill::internal
