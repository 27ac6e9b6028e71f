#include "api/jobs/transform.h"

#include "api/jobs/apply_checkpoint.h"
#include "api/jobs/browser_config.h"
#include "api/jobs/cache.h"
#include "api/jobs/generation_config.h"
#include "api/jobs/job_files.h"
#include "api/jobs/pass_runner.h"
#include "api/jobs/verify_gate.h"
#include "api/reports/files.h"
#include "api/reports/render.h"
#include "check/verification/latency.h"
#include "io/footprint.h"
#include "io/load.h"
#include "passes/known_opset.h"
#include "toolkit/base/status.h"
#include "toolkit/base/stopwatch.h"
#include "toolkit/ir/clone.h"

namespace onnxmill::internal {
namespace {

// About what the model would take in files.
absl::StatusOr<int64_t> BytesInMemory(const Model& model) {
  MILL_ASSIGN_OR_RETURN(const Footprint it, MeasureFootprint(model));
  return it.initializer_bytes + it.constant_bytes + it.metadata_bytes + it.structure_bytes;
}

// The result is delivered by now, so nothing here may fail the job.
void AddLatencies(const Model& before, const Model& after, const Options& options,
                  Resources& resources, Report& report) {
  if (options.progress) options.progress("timing", 0, 0);
  OnnxRuntime runtime(options.check.runtime, options.temp_dir, resources);
  const Latencies latencies = MeasureLatencies(before, after, options.check.verify, runtime);
  report.latency_before = latencies.before;
  report.latency_after = latencies.after;
  if (latencies.after)
    report.notes.push_back(
        {Note::Audience::kSummary, "latency", "", "timed on " + latencies.sample});
  if (latencies.before && latencies.after) return;
  report.warnings.push_back(absl::StrCat("--latency: the ", latencies.after ? "input" : "result",
                                         " could not be run; `onnxmill profile` says why"));
}

// Without --verify, the gate that `deliver` gets is empty.
absl::Status Transform(Job job, LoadedModel& loaded, const Options& options, Resources& resources,
                       Report& report, Delivery deliver) {
  const VerifyOptions& verify = options.check.verify;
  if (!options.check.policy &&
      ((!verify.data.empty() && !options.check.latency) || verify.tolerance ||
       verify.absolute_tolerance || verify.min_top1 || verify.max_kl || verify.min_cosine))
    return UsageError("--data and the tolerances do nothing without --verify; add it");
  if (options.check.latency && !verify.data.empty())
    MILL_RETURN_IF_ERROR(InContext("--data", SampleFiles::Find(verify.data).status()));
  report.before = Summarize(*loaded.model, loaded.total_bytes());
  if (!options.checkpoint.empty())
    MILL_RETURN_IF_ERROR(ApplyCheckpoint(options.checkpoint, loaded));
  report.warnings = loaded.warnings;
  if (auto warning = NewerOpsetWarning(*loaded.model); warning && job == Job::kOptimize)
    report.warnings.push_back(*std::move(warning));
  MILL_ASSIGN_OR_RETURN(const auto runner,
                        PassRunner::Make(job, *loaded.model, options, resources));
  const std::unique_ptr<Model> original = options.check.latency ? Clone(*loaded.model) : nullptr;
  if (options.check.policy.value_or(CheckOptions::Policy::kOff) != CheckOptions::Policy::kOff) {
    MILL_RETURN_IF_ERROR(RunVerified(*runner, loaded.model, options, report, deliver));
  } else {
    MILL_RETURN_IF_ERROR(runner->Run(*loaded.model, report));
    MILL_RETURN_IF_ERROR(deliver(*loaded.model, nullptr));
  }
  if (original) AddLatencies(*original, *loaded.model, options, resources, report);
  return absl::OkStatus();
}

absl::Status TransformAndSave(Job job, LoadedModel& loaded, const Options& options,
                              Report& report) {
  Resources resources(options.limits);
  absl::Status saving;
  const auto save = [&](const Model& model, const Gate& gate) -> absl::Status {
    SaveOptions how = SaveOptionsOf(options);
    how.inputs = loaded.files;
    if (gate && how.dry_run) MILL_RETURN_IF_ERROR(gate(""));
    if (gate) {
      how.before_publish = [&](const std::string& path) {
        MILL_RETURN_IF_ERROR(gate(path));
        return options.save.before_publish ? options.save.before_publish(path) : absl::OkStatus();
      };
    }
    absl::StatusOr<SaveResult> saved = SaveModel(model, report.output, how, resources);
    saving = saved.status();
    if (saved.ok()) report.saved = *std::move(saved);
    return saving;
  };
  const absl::Status status = Transform(job, loaded, options, resources, report, save);
  // The saver's errors name their own file.
  if (!status.ok()) return status == saving ? status : InContext(report.input, status);
  report.after.bytes = report.saved.total_bytes();
  if (options.passes.goal.target->runs_in_browser) NoteDataFilesForBrowser(report);
  report.warnings.insert(report.warnings.end(), report.saved.warnings.begin(),
                         report.saved.warnings.end());
  return absl::OkStatus();
}

absl::Status LoadAndTransform(Job job, const Options& options, Report& report) {
  if (options.progress) options.progress("loading", 0, 0);
  MILL_ASSIGN_OR_RETURN(LoadedModel loaded, LoadModel(report.input));
  return TransformAndSave(job, loaded, options, report);
}

// What every form of the job does before and after its work.
absl::Status RunReported(Job job, const Options& options, JobFiles files, Report& report,
                         absl::FunctionRef<absl::Status()> work) {
  const Stopwatch stopwatch;
  report.dry_run = options.save.dry_run;
  absl::Status status = MakeRegistry(job, options.passes, options.own_passes).status();
  status.Update(ValidateSaveOptions(options.save));
  files.AddOutput(report.output, report.input);
  if (status.ok()) status = files.Check();
  if (status.ok()) status = work();
  report.error = status.message();
  report.seconds = stopwatch.seconds();
  report.peak_memory = PeakMemory();
  // A failed verification is worth a report; any other failure leaves nothing behind.
  if (status.ok() || report.verification) status.Update(WriteReports(report, options.reports));
  return status;
}

Json ToCache(const Report& report) {
  const auto is_summary = [](const Note& note) {
    return note.audience == Note::Audience::kSummary;
  };
  return ReportToJson(report).Set("summary_notes", ArrayOf(report.notes, is_summary));
}

Report FromCache(const Json& json) {
  Report report = ReportFromJson(json);
  const std::vector<Json> is_summary = json["summary_notes"].items();
  for (size_t i = 0; i < std::min(report.notes.size(), is_summary.size()); ++i) {
    if (is_summary[i].boolean() == true) report.notes[i].audience = Note::Audience::kSummary;
  }
  report.cached = true;
  return report;
}

absl::Status TransformUnlessCached(Job job, const Options& options, Report& report) {
  if (!UsesCache(options)) return LoadAndTransform(job, options, report);
  // Reports make the passes measure more.
  const std::string purpose =
      absl::StrCat(job == Job::kOptimize ? "optimize " : "convert ",
                   options.json || !options.reports.empty(), report.input, " -o ", report.output);
  absl::StatusOr<CacheSlot> slot = FindCacheSlot(purpose, report.input, options);
  // The job has the better words for an input that is not usable.
  if (!slot.ok()) return LoadAndTransform(job, options, report);
  if (!slot->result.is_null()) {
    report = FromCache(slot->result);
    return absl::OkStatus();
  }
  MILL_RETURN_IF_ERROR(LoadAndTransform(job, options, report));
  const absl::Status stored = FillCacheSlot(*std::move(slot), ToCache(report), report.saved.files);
  if (!stored.ok()) report.warnings.emplace_back(InContext("--cache-dir", stored).message());
  return absl::OkStatus();
}

}  // namespace

absl::Status TransformModel(Job job, LoadedModel& loaded, const Options& options,
                            Resources& resources, Report& report) {
  return Transform(job, loaded, options, resources, report, [](const Model&, const Gate& gate) {
    return gate ? gate("") : absl::OkStatus();
  });
}

absl::Status TransformFile(Job job, const std::string& input, const std::string& output,
                           const Options& options, Report& report) {
  report = {.input = input, .output = output};
  JobFiles files(options);
  files.AddModel(input);
  return RunReported(job, options, std::move(files), report, [&] {
    Options own = options;
    MILL_RETURN_IF_ERROR(ReadContextLength(input, own));
    return TransformUnlessCached(job, own, report);
  });
}

absl::StatusOr<Report> TransformLoaded(Job job, LoadedModel& loaded, const std::string& output,
                                       const Options& options) {
  Report report{.input = loaded.name(), .output = output};
  JobFiles files(options);
  files.AddModel(loaded);
  MILL_RETURN_IF_ERROR(RunReported(job, options, std::move(files), report, [&]() -> absl::Status {
    MILL_ASSIGN_OR_RETURN(const int64_t bytes, BytesInMemory(*loaded.model));
    if (output.empty()) {
      Resources resources(options.limits);
      MILL_RETURN_IF_ERROR(
          InContext(report.input, TransformModel(job, loaded, options, resources, report)));
      MILL_ASSIGN_OR_RETURN(report.after.bytes, BytesInMemory(*loaded.model));
    } else {
      MILL_RETURN_IF_ERROR(TransformAndSave(job, loaded, options, report));
    }
    report.before.bytes = bytes;
    return absl::OkStatus();
  }));
  return report;
}

absl::StatusOr<Report> TransformFile(Job job, const std::string& input, const std::string& output,
                                     const Options& options) {
  Report report;
  MILL_RETURN_IF_ERROR(TransformFile(job, input, output, options, report));
  return report;
}

}  // namespace onnxmill::internal
