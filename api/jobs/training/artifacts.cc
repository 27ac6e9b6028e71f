#include "api/jobs/training/artifacts.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_join.h"
#include "api/jobs/training/models.h"
#include "api/jobs/transform.h"
#include "io/checkpoint/checkpoint.h"
#include "passes/training/cluster_choices.h"
#include "toolkit/base/status.h"
#include "toolkit/base/stopwatch.h"

namespace onnxmill::internal {
namespace {

struct Artifact {
  std::string path;
  const Model* model = nullptr;
  const Checkpoint* checkpoint = nullptr;
  ExternalData external_data = ExternalData::kAuto;
};

// Each save holds its files back until those after it are written and published.
class Publisher {
 public:
  Publisher(SaveOptions options, ResourceLimits limits, SaveResult& result)
      : options_(std::move(options)), resources_(Guarded(std::move(limits))), result_(result) {}

  absl::Status Save(std::span<const Artifact> artifacts) {
    if (artifacts.empty()) {
      MILL_RETURN_IF_ERROR(resources_.CheckCancelled());
      is_publishing_ = true;
      return absl::OkStatus();
    }
    const Artifact& first = artifacts[0];
    SaveOptions options = options_;
    options.external_data = first.external_data;
    options.before_publish = [&](const std::string&) { return Save(artifacts.subspan(1)); };
    MILL_ASSIGN_OR_RETURN(const SaveResult saved,
                          first.model
                              ? SaveModel(*first.model, first.path, options, resources_)
                              : SaveCheckpoint(*first.checkpoint, first.path, options, resources_));
    if (options.dry_run) MILL_RETURN_IF_ERROR(Save(artifacts.subspan(1)));
    result_.files.insert(result_.files.end(), saved.files.begin(), saved.files.end());
    result_.warnings.insert(result_.warnings.end(), saved.warnings.begin(), saved.warnings.end());
    return absl::OkStatus();
  }

 private:
  // An interruption must not leave half of the set in place.
  ResourceLimits Guarded(ResourceLimits limits) {
    limits.is_cancelled = [this, is_cancelled = std::move(limits.is_cancelled)] {
      return !is_publishing_ && is_cancelled && is_cancelled();
    };
    return limits;
  }

  SaveOptions options_;
  std::atomic<bool> is_publishing_ = false;
  Resources resources_;
  SaveResult& result_;
};

absl::Status RefuseToReplaceInput(const std::vector<Artifact>& artifacts,
                                  const LoadedModel& loaded) {
  for (const Artifact& artifact : artifacts) {
    const std::optional<FileInfo> info = FindFile(artifact.path);
    const auto is_that = [&](const SourceFile& file) { return file.info.id == info->id; };
    if (info && std::ranges::any_of(loaded.files, is_that))
      return UsageError(artifact.path,
                        ": it is a file of the input; choose another folder or --prefix");
  }
  return absl::OkStatus();
}

// ONNX Runtime's file is a list of strings, each of one or more entries.
absl::Status ReadClusterChoices(RecomputeOptions& options) {
  if (options.file.empty()) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(options.file));
  const auto read = [&]() -> absl::Status {
    MILL_ASSIGN_OR_RETURN(const Json json, Json::Parse(text));
    const std::vector<Json> items = json.items();
    if (!json.is_array() || std::ranges::any_of(items, [](const Json& it) { return !it.string(); }))
      return UsageError("it is not a list of strings, such as [\"Div+Erf+:1:-1\"]");
    MILL_ASSIGN_OR_RETURN(options.clusters,
                          ParseClusterChoices(absl::StrJoin(StringsOf(json), ",")));
    return absl::OkStatus();
  };
  return InContext(options.file, read());
}

}  // namespace

absl::Status ValidateTrainingOptions(const TrainingOptions& options) {
  if (options.requires_grad.empty())
    return UsageError(
        "--requires-grad is missing; name the weights to train, or give '.*' for all");
  if (!options.loss)
    return UsageError("--loss is missing; give mse, l1, cross-entropy or bce-with-logits");
  const RecomputeOptions& recompute = options.recompute;
  if (!options.has_recompute &&
      (!options.sizes.empty() || recompute.probe_level != 1 || recompute.keeps_boundaries))
    return UsageError("--dim and --recompute-probe do nothing without --recompute; add it");
  return absl::OkStatus();
}

absl::StatusOr<TrainingReport> WriteTrainingArtifacts(LoadedModel loaded, const std::string& folder,
                                                      const Options& options) {
  const Stopwatch stopwatch;
  MILL_RETURN_IF_ERROR(ValidateTrainingOptions(options.training));
  if (const auto info = FindFile(folder); folder.empty() || (info && !info->is_folder()))
    return UsageError("'", folder, "' is not a folder; the artifacts need one");
  Resources resources(options.limits);
  Options with_plan = options;
  MILL_RETURN_IF_ERROR(InContext("--recompute", ReadClusterChoices(with_plan.training.recompute)));
  const auto models = MakeTrainingModels(std::move(loaded.model), with_plan, resources);
  MILL_RETURN_IF_ERROR(InContext(loaded.name(), models.status()));

  TrainingReport report{.dry_run = options.save.dry_run, .warnings = loaded.warnings};
  if (options.training.has_recompute) report.recomputation = models->recomputation;
  Checkpoint checkpoint;
  for (const auto& [name, tensor, is_trained] : models->parameters) {
    (is_trained ? checkpoint.trained : checkpoint.frozen).push_back({name, tensor});
    (is_trained ? report.trained : report.frozen).push_back(name);
    (is_trained ? report.trained_elements : report.frozen_elements) += tensor.element_count();
  }
  const Checkpoint nominal{checkpoint.trained, checkpoint.frozen, /*is_nominal=*/true};

  const auto path = [&](const char* name) {
    return JoinPath(folder, options.training.prefix + name);
  };
  const ExternalData layout = options.save.external_data;
  std::vector<Artifact> artifacts = {{path("checkpoint"), nullptr, &checkpoint, layout}};
  if (options.training.nominal_checkpoint)
    artifacts.push_back({path("nominal_checkpoint"), nullptr, &nominal});
  if (models->gradient)
    artifacts.push_back({path("gradient_model.onnx"), models->gradient.get(), nullptr, layout});
  artifacts.push_back({path("optimizer_model.onnx"), models->optimizer.get()});
  artifacts.push_back({path("eval_model.onnx"), models->eval.get()});
  artifacts.push_back({path("training_model.onnx"), models->training.get()});
  MILL_RETURN_IF_ERROR(RefuseToReplaceInput(artifacts, loaded));
  SaveOptions save = SaveOptionsOf(options);
  save.inputs = loaded.files;
  MILL_RETURN_IF_ERROR(Publisher(std::move(save), options.limits, report.saved).Save(artifacts));

  report.warnings.insert(report.warnings.end(), models->warnings.begin(), models->warnings.end());
  report.warnings.insert(report.warnings.end(), report.saved.warnings.begin(),
                         report.saved.warnings.end());
  report.seconds = stopwatch.seconds();
  report.peak_memory = PeakMemory();
  return report;
}

}  // namespace onnxmill::internal
