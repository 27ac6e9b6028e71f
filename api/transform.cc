#include "api/transform.h"

#include <chrono>

#include "absl/strings/str_format.h"
#include "check/calibration.h"
#include "io/load.h"
#include "io/text.h"
#include "passes/registry.h"
#include "toolkit/base/status.h"

namespace onnxmill {
namespace {

void Announce(const Options& options, std::string_view activity) {
  if (options.progress) options.progress(activity, 0, 0);
}

// Writes the graph as numbered text files, if the options ask for them.
class Dumper {
 public:
  explicit Dumper(const Options& options) : options_(options) {}

  absl::Status Dump(std::string_view label, const Model& model) {
    if (options_.dump_dir.empty()) return absl::OkStatus();
    MILL_ASSIGN_OR_RETURN(const std::string text, ModelToText(model, /*with_weights=*/false));
    const std::string name =
        absl::StrFormat("%s%03d-%s.onnxtxt", options_.dump_prefix, count_++, label);
    return WriteSmallFile(JoinPath(options_.dump_dir, name), text);
  }

 private:
  const Options& options_;
  int count_ = 0;
};

}  // namespace

SaveOptions SaveOptionsOf(const Options& options) {
  SaveOptions save = options.save;
  if (options.progress) {
    save.progress = [progress = options.progress](int64_t done, int64_t total) {
      progress("saving", done, total);
    };
  }
  return save;
}

absl::Status TransformModel(Job job, LoadedModel& loaded, const Options& options,
                            Resources& resources, Report& report) {
  PassOptions passes = options.passes;
  passes.quantize.measure_errors |= options.json || !options.reports.empty();
  MILL_ASSIGN_OR_RETURN(const Registry registry, MakeRegistry(job, passes));
  Model& model = *loaded.model;
  report.before = Summarize(model, loaded.total_bytes());
  report.warnings = loaded.warnings;

  Dumper dumper(options);
  MILL_RETURN_IF_ERROR(dumper.Dump("input", model));
  const PassHooks hooks{
      .before_pass = [&](const Pass& pass) { Announce(options, pass.name); },
      .after_change = [&](const Pass& pass,
                          const Model& now) { return dumper.Dump(pass.name, now); }};
  OnnxRuntime runtime(options.check.runtime, options.temp_dir, resources);
  std::unique_ptr<Calibration> calibration;
  if (!options.check.calibration.empty()) {
    MILL_ASSIGN_OR_RETURN(calibration, OpenCalibration(options.check.calibration, model, runtime));
  }
  PassContext context{
      .resources = resources, .runtime = &runtime, .calibration = calibration.get()};
  MILL_ASSIGN_OR_RETURN(report.passes,
                        RunPipeline(registry.selected, registry.passes, model, context, hooks));
  report.notes = std::move(context.notes);
  report.after = Summarize(model, 0);
  return absl::OkStatus();
}

absl::StatusOr<Report> TransformFile(Job job, const std::string& input, const std::string& output,
                                     const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  MILL_RETURN_IF_ERROR(MakeRegistry(job, options.passes).status());
  MILL_RETURN_IF_ERROR(ValidateSaveOptions(options.save));
  Resources resources(options.limits);
  Report report{.input = input, .output = output, .dry_run = options.save.dry_run};

  Announce(options, "loading");
  MILL_ASSIGN_OR_RETURN(LoadedModel loaded, LoadModel(input));
  MILL_RETURN_IF_ERROR(InContext(input, TransformModel(job, loaded, options, resources, report)));

  SaveOptions save = SaveOptionsOf(options);
  save.inputs = loaded.files;
  MILL_ASSIGN_OR_RETURN(report.saved, SaveModel(*loaded.model, output, save, resources));
  report.after.bytes = report.saved.total_bytes();
  report.warnings.insert(report.warnings.end(), report.saved.warnings.begin(),
                         report.saved.warnings.end());
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  report.peak_memory = PeakMemory();
  return report;
}

}  // namespace onnxmill
