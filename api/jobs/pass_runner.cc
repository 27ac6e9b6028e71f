#include "api/jobs/pass_runner.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_format.h"
#include "api/jobs/obstacles.h"
#include "check/calibration/calibration.h"
#include "io/file_system.h"
#include "io/save.h"
#include "io/temporary_folder.h"
#include "io/text.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

// A result that the runtime lacks a kernel for is still valid, and may be just what was asked for,
// as with --opset or --bf16. So it is no error.
void CheckAgainst(const Options& options, const Model& model, PassContext& context,
                  Report& report) {
  const Target& target = *options.passes.goal.target;
  RuntimeNeeds needs = target.kernels->Check(model, context.shapes);
  if (!needs.least_version.empty()) {
    report.least_runtime = {target.runtime, std::move(needs.least_version),
                            std::move(needs.reason)};
  } else if (!needs.reason.empty()) {
    report.notes.push_back({Note::Audience::kSummary, "runtime", "", std::move(needs.reason)});
    return;
  }
  // Who names no target may well have a runtime with the model's custom operators.
  if (!options.Names("target")) return;
  for (const ObstacleGroup& group : FindObstacles(target, model, context.shapes)) {
    const std::string warning = DescribeObstacles(target.name, group);
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<PassRunner>> PassRunner::Make(Job job, const Model& model,
                                                             const Options& options,
                                                             Resources& resources) {
  std::unique_ptr<PassRunner> runner(new PassRunner(options, resources));
  PassOptions passes = options.passes;
  passes.quantize.measure_errors |= options.json || !options.reports.empty();
  passes.quantize.saved_bytes = std::bind_front(&PassRunner::SavedBytes, runner.get());
  MILL_ASSIGN_OR_RETURN(runner->registry_, MakeRegistry(job, passes, options.own_passes));
  if (options.customize) options.customize(runner->registry_);

  const CheckOptions& check = options.check;
  // A library that was named must work, even where no pass would miss it.
  if (!check.runtime.library.empty() || !check.runtime.custom_ops.empty())
    MILL_RETURN_IF_ERROR(runner->runtime_.Version().status());
  if (!check.calibration.empty()) {
    MILL_ASSIGN_OR_RETURN(runner->calibration_,
                          OpenCalibration(check.calibration, model, runner->runtime_));
  }
  return runner;
}

absl::Status PassRunner::Run(Model& model, Report& report, const ChangeObserver& observe) {
  dump_count_ = 0;
  file_name_ = report.output.empty() ? "model.onnx" : NameOf(report.output);
  MILL_RETURN_IF_ERROR(Dump("input", model));
  PassHooks hooks;
  if (options_.progress)
    hooks.before_pass = [&](const Pass& pass) { options_.progress(pass.name, 0, 0); };
  hooks.after_change = [&](const Pass& pass, const Model& now) {
    if (observe) observe(pass, now);
    return Dump(pass.name, now);
  };
  PassContext context{
      .resources = runtime_.resources(), .runtime = &runtime_, .calibration = calibration_.get()};
  MILL_ASSIGN_OR_RETURN(report.passes,
                        RunPipeline(registry_.selected, registry_.passes, model, context, hooks));
  report.notes = std::move(context.notes);
  report.least_runtime.reset();
  if (!registry_.selected.empty()) CheckAgainst(options_, model, context, report);
  report.after = Summarize(model, 0);
  return CheckSize(model);
}

absl::StatusOr<int64_t> PassRunner::SavedBytes(const Model& model) {
  MILL_ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Make(options_.temp_dir));
  SaveOptions save = SaveOptionsOf(options_);
  save.dry_run = true;
  save.progress = nullptr;
  save.survey = nullptr;
  MILL_ASSIGN_OR_RETURN(
      const SaveResult saved,
      SaveModel(model, JoinPath(folder->path(), file_name_), save, runtime_.resources()));
  return saved.total_bytes();
}

// The pass that fits the size may have been skipped, or rolled back.
absl::Status PassRunner::CheckSize(const Model& model) {
  const std::optional<int64_t> most = options_.passes.quantize.max_size;
  if (!most) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const int64_t bytes, SavedBytes(model));
  if (bytes <= *most) return absl::OkStatus();
  return CheckFailure("--max-size ", FormatByteSize(*most), " is not met: the result takes ", bytes,
                      " bytes");
}

void PassRunner::Drop(const std::string& pass) {
  for (Stage& stage : registry_.selected) std::erase(stage.passes, pass);
}

bool PassRunner::Quantizes() const {
  return std::ranges::any_of(registry_.passes, [&](const Pass& pass) {
    return pass.quantization != Quantization::kNone &&
           std::ranges::any_of(registry_.selected, [&](const Stage& stage) {
             return std::ranges::count(stage.passes, pass.name) > 0;
           });
  });
}

absl::Status PassRunner::Dump(std::string_view label, const Model& model) {
  if (options_.dump_dir.empty()) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const std::string text, ModelToText(model, /*with_weights=*/false));
  const std::string name =
      absl::StrFormat("%s%03d-%s.onnxtxt", options_.dump_prefix, dump_count_++, label);
  return WriteSmallFile(JoinPath(options_.dump_dir, name), text);
}

}  // namespace onnxmill::internal
