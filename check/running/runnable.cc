#include "check/running/runnable.h"

#include <algorithm>

#include "check/running/model_traits.h"
#include "passes/registry.h"
#include "targets/ort/accuracy_level.h"
#include "targets/targets.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/pass/manager.h"

namespace onnxmill::internal {
namespace {

absl::Status Open(Runnable& runnable, OnnxRuntime::Mode mode, OnnxRuntime& runtime) {
  const auto is_shielded = [](const Node* node) { return ort::HasShieldedOperands(*node); };
  if (std::ranges::any_of(AllNodes(runnable.model->graph()), is_shielded)) {
    runnable.folded = Clone(*runnable.model);
    ort::FoldShieldedOperands(*runnable.folded);
  }
  const Model& running = runnable.folded ? *runnable.folded : *runnable.model;
  MILL_ASSIGN_OR_RETURN(runnable.session, PiecewiseSession::Open(running, mode, runtime));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> Widen(const Model& model, OnnxRuntime& runtime) {
  PassOptions options{.goal = {.target = &DefaultTarget()}};
  options.passes = {"prepare", "fp32"};
  MILL_ASSIGN_OR_RETURN(const Registry registry, MakeRegistry(Job::kConvert, options));
  std::unique_ptr<Model> wide = Clone(model);
  PassContext context{.resources = runtime.resources(), .runtime = &runtime};
  MILL_RETURN_IF_ERROR(RunPipeline(registry.selected, registry.passes, *wide, context).status());
  return wide;
}

absl::StatusOr<Runnable> OpenRunnable(const Model& model, bool for_gpu, OnnxRuntime& runtime,
                                      OnnxRuntime::Mode mode) {
  Runnable runnable{.model = &model};
  absl::Status status = Open(runnable, mode, runtime);
  if (status.ok()) return runnable;
  const ModelTraits traits = TraitsOf(model);
  if (!LacksKernel(status) || !(traits.has_bfloat16 || (traits.has_float16 && for_gpu)))
    return status;
  runnable = {};
  MILL_ASSIGN_OR_RETURN(runnable.widened, Widen(model, runtime));
  runnable.model = runnable.widened.get();
  MILL_RETURN_IF_ERROR(Open(runnable, mode, runtime));
  return runnable;
}

}  // namespace onnxmill::internal
