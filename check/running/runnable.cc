#include "check/running/runnable.h"

#include "check/running/model_traits.h"
#include "passes/registry.h"
#include "targets/targets.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/pass/manager.h"

namespace onnxmill::internal {
namespace {

absl::StatusOr<std::unique_ptr<Model>> Widen(const Model& model, OnnxRuntime& runtime) {
  PassOptions options{.goal = {.target = &DefaultTarget()}};
  options.passes = {"prepare", "fp32"};
  MILL_ASSIGN_OR_RETURN(const Registry registry, MakeRegistry(Job::kConvert, options));
  std::unique_ptr<Model> wide = Clone(model);
  PassContext context{.resources = runtime.resources(), .runtime = &runtime};
  MILL_RETURN_IF_ERROR(RunPipeline(registry.selected, registry.passes, *wide, context).status());
  return wide;
}

}  // namespace

absl::StatusOr<Runnable> OpenRunnable(const Model& model, bool for_gpu, OnnxRuntime& runtime,
                                      OnnxRuntime::Mode mode) {
  auto session = PiecewiseSession::Open(model, mode, runtime);
  if (session.ok()) return Runnable{nullptr, &model, *std::move(session)};
  const ModelTraits traits = TraitsOf(model);
  if (!LacksKernel(session.status()) || !(traits.has_bfloat16 || (traits.has_float16 && for_gpu)))
    return session.status();
  Runnable runnable;
  MILL_ASSIGN_OR_RETURN(runnable.widened, Widen(model, runtime));
  runnable.model = runnable.widened.get();
  MILL_ASSIGN_OR_RETURN(runnable.session, PiecewiseSession::Open(*runnable.model, mode, runtime));
  return runnable;
}

}  // namespace onnxmill::internal
