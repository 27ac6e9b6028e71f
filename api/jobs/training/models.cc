#include "api/jobs/training/models.h"

#include <algorithm>
#include <set>

#include "api/jobs/pass_runner.h"
#include "passes/training/differentiate.h"
#include "passes/training/losses.h"
#include "passes/training/pool_rounding.h"
#include "passes/training/runtime_models.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"

namespace onnxmill::internal {
namespace {

// One for each topic, since a model with many weights would give as many of one kind.
void AddWarnings(const std::vector<Note>& notes, std::vector<std::string>& warnings) {
  std::set<std::string_view> topics;
  for (const Note& note : notes) {
    if (note.subject.empty() || !topics.insert(note.topic).second) continue;
    const int64_t others = std::ranges::count(notes, note.topic, &Note::topic) - 1;
    warnings.push_back(absl::StrCat("'", note.subject, "'",
                                    others > 0 ? absl::StrCat(" (and ", others, " more)") : "",
                                    ": ", note.text));
  }
}

}  // namespace

absl::StatusOr<TrainingModels> MakeTrainingModels(std::unique_ptr<Model> model,
                                                  const Options& options, Resources& resources) {
  const TrainingOptions& training = options.training;
  TrainingModels models;
  if (training.loss_input.empty() && model->graph().outputs().size() > 1) {
    models.warnings.push_back(absl::StrCat("the loss reads the first output, '",
                                           model->graph().outputs()[0]->name(),
                                           "'; --loss-input names another"));
  }
  Options steps = options;
  const auto run = [&](Model& subject, std::vector<Pass> own,
                       std::vector<std::string> names) -> absl::Status {
    steps.own_passes = std::move(own);
    steps.passes.passes = std::move(names);
    MILL_ASSIGN_OR_RETURN(const auto runner,
                          PassRunner::Make(Job::kConvert, subject, steps, resources));
    Report report;
    MILL_RETURN_IF_ERROR(runner->Run(subject, report));
    AddWarnings(report.notes, models.warnings);
    return absl::OkStatus();
  };

  MILL_RETURN_IF_ERROR(
      run(*model, {KeepLossInputsPass(training), ExposeParametersPass(training, models.parameters)},
          {"keep-loss-inputs", "expose-parameters", "simplify"}));
  steps.passes.goal.opset = std::clamp(model->opset(), kOldestTrainingOpset, kNewestTrainingOpset);
  const size_t user_inputs = model->graph().inputs().size() - models.parameters.size();
  MILL_RETURN_IF_ERROR(
      run(*model, {SpellOutPoolRoundingPass()}, {"spell-out-pool-rounding", "simplify"}));
  // It keeps what the model's own outputs need, so that the runtime can export those. A second head
  // for the labelled tokens would only add work.
  models.eval = Clone(*model);
  MILL_RETURN_IF_ERROR(run(
      *models.eval, {AddLossPass(training, user_inputs, /*skips_ignored=*/false), EvalModePass()},
      {"add-loss", "set-eval-mode"}));
  MILL_RETURN_IF_ERROR(run(*model,
                           {AddLossPass(training, user_inputs, /*skips_ignored=*/true),
                            DifferentiatePass(models.parameters)},
                           {"add-loss", "differentiate", "simplify"}));

  models.training = Clone(*model);
  MILL_RETURN_IF_ERROR(run(*models.training, {AccumulateGradientsPass(models.parameters)},
                           {"accumulate-gradients"}));
  // Each model gets its own gates, which wait for what that model does with its gradients.
  const auto recompute = [&](Model& subject, RecomputeReport& report) {
    if (!training.has_recompute) return absl::OkStatus();
    const StepInterface interface{user_inputs + 1, training.sizes,
                                  1 + training.extra_outputs.size()};
    return run(subject, {RecomputePass(training.recompute, interface, report)}, {"recompute"});
  };
  MILL_RETURN_IF_ERROR(recompute(*models.training, models.recomputation));
  for (const std::string& warning : models.recomputation.warnings)
    models.warnings.push_back(warning);
  models.optimizer = MakeOptimizerModel(training.optimizer, *model);
  if (training.portable) {
    MILL_RETURN_IF_ERROR(
        run(*model, {PortableModelPass(models.parameters)}, {"make-portable", "remove-dead-code"}));
    RecomputeReport unused;
    MILL_RETURN_IF_ERROR(recompute(*model, unused));
    models.gradient = std::move(model);
  }
  return models;
}

}  // namespace onnxmill::internal
