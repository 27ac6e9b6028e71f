#include "toolkit/pass/manager.h"

#include <algorithm>
#include <chrono>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/verifier.h"
#include "toolkit/ops/opaque.h"
#include "toolkit/pass/captures.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

constexpr int kMaxRounds = 25;

absl::Status Verify(const Model& model) {
  MILL_RETURN_IF_ERROR(VerifyStructure(model));
  return VerifySignatures(model);
}

class Manager {
 public:
  Manager(const std::vector<Pass>& passes, Model& model, PassContext& context,
          const PassHooks& hooks)
      : passes_(passes), model_(model), context_(context), hooks_(hooks) {}

  absl::Status RunStage(const Stage& stage, std::span<const Stage> later) {
    context_.later_passes.clear();
    for (const Stage& next : later) {
      for (const std::string& name : next.passes) {
        const auto pass = std::ranges::find(passes_, name, &Pass::name);
        if (pass != passes_.end()) context_.later_passes.push_back(&*pass);
      }
    }
    for (int round = 0; round < kMaxRounds; ++round) {
      // Facts survive rewrites, but fresh ones are sharper.
      if (std::exchange(facts_are_old_, false)) {
        context_.shapes.Clear();
        context_.usual_shapes.ClearFacts();
      }
      const int64_t before = revision_;
      for (const std::string& name : stage.passes) MILL_RETURN_IF_ERROR(RunPass(name));
      if (!stage.repeat || revision_ == before) return absl::OkStatus();
    }
    Log(LogLevel::kWarning, absl::StrCat("the passes still found work after ", kMaxRounds,
                                         " rounds; another run may simplify the model further"));
    return absl::OkStatus();
  }

  std::vector<PassStatistics> TakeStatistics() { return std::move(statistics_); }

 private:
  absl::Status RunPass(const std::string& name) {
    const auto pass = std::ranges::find(passes_, name, &Pass::name);
    if (pass == passes_.end())
      return InternalError("the pipeline names an unknown pass '", name, "'");
    // A pass that found nothing on fresh facts finds nothing until the model changes.
    if (const auto idle = idle_at_.find(name); idle != idle_at_.end() && idle->second == revision_)
      return absl::OkStatus();
    MILL_RETURN_IF_ERROR(context_.resources.CheckCancelled());
    if (hooks_.before_pass) hooks_.before_pass(*pass);

    const auto start = std::chrono::steady_clock::now();
    const absl::StatusOr<int64_t> changes = Run(*pass);
    const std::string culprit = absl::StrCat("pass '", name, "'");
    if (absl::IsInternal(changes.status())) return InContext(culprit, changes.status());
    MILL_RETURN_IF_ERROR(changes.status());
    const absl::Status sound = *changes > 0 ? Verify(model_) : absl::OkStatus();
    if (!sound.ok()) return InternalError(culprit, " broke the model: ", sound.message());
    model_.CollectGarbage();
    Record(name, *changes, std::chrono::steady_clock::now() - start);

    if (*changes == 0) {
      if (!facts_are_old_) idle_at_[name] = revision_;
      return absl::OkStatus();
    }
    ++revision_;
    facts_are_old_ = pass->keeps_facts;
    if (!pass->keeps_facts) context_.ClearShapes();
    RepairCaptures(model_, context_.shapes);
    return hooks_.after_change ? hooks_.after_change(*pass, model_) : absl::OkStatus();
  }

  absl::StatusOr<int64_t> Run(const Pass& pass) {
    if (pass.sees_opaque_nodes) {
      may_have_opaque_nodes_ = true;
      return pass.run(model_, context_);
    }
    const std::vector<Node*> opaque =
        may_have_opaque_nodes_ ? FindOpaqueNodes(model_) : std::vector<Node*>();
    // A conversion of the opset may inline functions, whose nodes have not been looked at.
    may_have_opaque_nodes_ = !opaque.empty() || !model_.functions.empty();
    // Facts may have been inferred through those nodes while they were in plain view.
    if (!opaque.empty()) context_.ClearShapes();
    const ScopedDisguise disguise(model_, opaque);
    return pass.run(model_, context_);
  }

  void Record(const std::string& name, int64_t changes, std::chrono::duration<double> time) {
    auto entry = std::ranges::find(statistics_, name, &PassStatistics::name);
    if (entry == statistics_.end()) entry = statistics_.insert(entry, {name});
    ++entry->runs;
    entry->changes += changes;
    entry->declined_matches += std::exchange(context_.declined_matches, 0);
    entry->seconds += time.count();
    Log(changes > 0 ? LogLevel::kInfo : LogLevel::kDebug,
        absl::StrFormat("%s: %d changes in %.3f s", name, changes, time.count()));
  }

  const std::vector<Pass>& passes_;
  Model& model_;
  PassContext& context_;
  const PassHooks& hooks_;
  std::vector<PassStatistics> statistics_;
  int64_t revision_ = 0;
  bool facts_are_old_ = false;
  bool may_have_opaque_nodes_ = true;
  absl::flat_hash_map<std::string, int64_t> idle_at_;
};

}  // namespace

absl::StatusOr<std::vector<PassStatistics>> RunPipeline(const Pipeline& pipeline,
                                                        const std::vector<Pass>& passes,
                                                        Model& model, PassContext& context,
                                                        const PassHooks& hooks) {
  if (std::ranges::all_of(pipeline, [](const Stage& stage) { return stage.passes.empty(); })) {
    return std::vector<PassStatistics>();
  }
  if (model.has_training_info) {
    return ModelError(
        "it holds training_info, whose graphs a rewrite would cut off from the model; "
        "export it for inference, or change only its layout with `convert`");
  }
  MILL_RETURN_IF_ERROR(Verify(model));
  MakeNamesUnique(model);
  context.ClearShapes();
  RepairCaptures(model, context.shapes);
  Manager manager(passes, model, context, hooks);
  for (std::span stages = pipeline; !stages.empty(); stages = stages.subspan(1))
    MILL_RETURN_IF_ERROR(manager.RunStage(stages.front(), stages.subspan(1)));
  return manager.TakeStatistics();
}

}  // namespace onnxmill::internal
