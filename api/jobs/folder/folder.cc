#include "api/jobs/folder/folder.h"

#include <algorithm>
#include <map>
#include <span>

#include "api/jobs/browser_config.h"
#include "api/jobs/folder/outputs.h"
#include "api/jobs/folder/samples.h"
#include "api/jobs/folder/variants.h"
#include "api/jobs/generation_config.h"
#include "api/jobs/job_files.h"
#include "api/jobs/transform.h"
#include "api/reports/files.h"
#include "io/endings.h"
#include "io/folder.h"
#include "io/folder_survey.h"
#include "toolkit/base/status.h"
#include "toolkit/base/stopwatch.h"

namespace onnxmill::internal {
namespace {

class Batch {
 public:
  Batch(Job job, const Options& options)
      : job_(job), options_(options), resources_(options.limits) {
    report_.dry_run = options.save.dry_run;
  }

  BatchReport Take() && { return std::move(report_); }

  absl::Status RunFolder(const std::string& input, const std::string& output) {
    MILL_ASSIGN_OR_RETURN(ModelTree tree, ListModelTree(input, /*skip=*/output));
    if (std::ranges::all_of(tree.folders, [](const auto& it) { return it.models.empty(); })) {
      return ModelError(input, ": the folder holds no .onnx file");
    }
    if (!options_.variants.empty()) report_.warnings = LeaveOutOldVariants(input, tree);
    LeaveOutOldReports(input, options_.reports, tree);
    MILL_RETURN_IF_ERROR(CheckOutputs(input, output, options_, tree));
    absl::Status status;
    for (const FolderContents& folder : tree.folders) {
      status = RunModels(folder, Under(input, folder.path), Under(output, folder.path));
      if (!status.ok()) break;
    }
    if (report_.models.empty()) return status;
    if (IsSameFile(input, output)) return status.ok() ? WriteConfigs(input, output, tree) : status;
    report_.warnings.insert(report_.warnings.end(), tree.warnings.begin(), tree.warnings.end());
    if (!report_.dry_run) status.Update(MarkIfInsideInput(input, output));
    MILL_RETURN_IF_ERROR(status);
    for (const FolderContents& folder : tree.folders) {
      const std::string target = Under(output, folder.path);
      if (!report_.dry_run) {
        MILL_RETURN_IF_ERROR(
            CopyFiles(Under(input, folder.path), folder.others, target, resources_));
      }
      for (const std::string& name : folder.others)
        report_.copied.push_back(JoinPath(target, name));
    }
    return WriteConfigs(input, output, tree);
  }

  absl::Status RunVariants(const std::string& input, const std::string& output) {
    const std::string path = IsModelPath(output) ? output : JoinPath(output, NameOf(input));
    JobFiles files(options_);
    files.AddModel(input);
    // Only the variant that OUT names may take the input's place.
    for (std::string& it : VariantPaths(path, options_))
      files.AddOutput(it, it == path ? input : "");
    MILL_RETURN_IF_ERROR(files.Check());
    return TransformVariants(job_, input, path, options_, report_);
  }

  absl::Status RunListed(const std::vector<std::string>& inputs, const std::string& output) {
    JobFiles files(options_);
    for (const std::string& input : inputs) {
      files.AddModel(input);
      files.AddInputsOf(WithOwnSamples(options_, ".", NameOf(input)));
      files.AddOutput(JoinPath(output, NameOf(input)), input);
    }
    MILL_RETURN_IF_ERROR(files.Check());
    return RunShared(".", inputs, output);
  }

 private:
  // All of the models are saved, or none.
  absl::Status RunShared(const std::string& relative, const std::vector<std::string>& inputs,
                         const std::string& output) {
    const Stopwatch stopwatch;
    SaveOptions save = SaveOptionsOf(options_);
    std::vector<LoadedModel> models;
    std::vector<NamedModel> named;
    std::vector<Report> reports;
    for (const std::string& input : inputs) {
      Report& report = reports.emplace_back(Report{
          .input = input, .output = JoinPath(output, NameOf(input)), .dry_run = save.dry_run});
      MILL_ASSIGN_OR_RETURN(models.emplace_back(), LoadModel(input));
      LoadedModel& loaded = models.back();
      Options options = OptionsFor(relative, input);
      MILL_RETURN_IF_ERROR(ReadContextLength(input, options));
      MILL_RETURN_IF_ERROR(
          InContext(input, TransformModel(job_, loaded, options, resources_, report)));
      save.inputs.insert(save.inputs.end(), loaded.files.begin(), loaded.files.end());
      named.push_back({loaded.model.get(), NameOf(input)});
    }
    MILL_ASSIGN_OR_RETURN(const SaveResult saved,
                          SaveModelsSharingWeights(named, output, save, resources_));
    const auto companions = std::span(saved.files).subspan(reports.size());
    for (size_t i = 0; i < reports.size(); ++i) {
      Report& report = reports[i];
      report.saved = {.files = {saved.files[i]}, .steps = saved.steps};
      std::ranges::copy_if(companions, std::back_inserter(report.saved.files),
                           [&](const auto& file) {
                             return file.role == SourceFile::Role::kData ||
                                    (file.role == SourceFile::Role::kMetadata &&
                                     file.path.starts_with(report.output + "."));
                           });
      report.after.bytes = report.saved.total_bytes();
      report.seconds = stopwatch.seconds();
      report.peak_memory = PeakMemory();
    }
    reports[0].warnings.insert(reports[0].warnings.end(), saved.warnings.begin(),
                               saved.warnings.end());
    std::ranges::move(reports, std::back_inserter(report_.models));
    return absl::OkStatus();
  }

  absl::Status RunModels(const FolderContents& folder, const std::string& from,
                         const std::string& to) {
    std::vector<std::string> inputs;
    inputs.reserve(folder.models.size());
    for (const std::string& name : folder.models) inputs.push_back(JoinPath(from, name));
    if (options_.share_weights && !inputs.empty())
      return Tolerate(RunShared(folder.path, inputs, to));
    FolderSurvey survey(to, *options_.save.file_system);
    for (const std::string& input : inputs) {
      Options options = OptionsFor(folder.path, input);
      options.save.survey = &survey;
      if (!options.variants.empty()) {
        MILL_RETURN_IF_ERROR(Tolerate(
            TransformVariants(job_, input, JoinPath(to, NameOf(input)), options, report_)));
        continue;
      }
      // One report covers all the models, and needs the details that --json asks for.
      options.json |= !std::exchange(options.reports, {}).empty();
      absl::StatusOr<Report> report =
          TransformFile(job_, input, JoinPath(to, NameOf(input)), options);
      MILL_RETURN_IF_ERROR(Tolerate(report.status()));
      if (report.ok()) report_.models.push_back(*std::move(report));
    }
    return absl::OkStatus();
  }

  absl::Status WriteConfigs(const std::string& input, const std::string& output,
                            const ModelTree& tree) {
    if (report_.dry_run) return absl::OkStatus();
    if (!options_.passes.goal.target->runs_in_browser) return WriteGenerationConfigs(input);
    for (const FolderContents& folder : tree.folders) {
      if (std::ranges::count(folder.others, "config.json") == 0) continue;
      const std::string path = JoinPath(Under(output, folder.path), "config.json");
      const absl::StatusOr<bool> is_changed = UpdateBrowserConfig(path, report_.models);
      MILL_RETURN_IF_ERROR(Tolerate(is_changed.status()));
      if (!is_changed.value_or(false)) continue;
      std::erase(report_.copied, path);
      report_.written.push_back(path);
    }
    return absl::OkStatus();
  }

  // One for each folder of settings, which names its `model.onnx`, or else its first model.
  absl::Status WriteGenerationConfigs(const std::string& top) {
    if (!options_.passes.generation.is_wanted) return absl::OkStatus();
    const auto is_above = [&](const Report& it) {
      return IsConfiguredAbove(it.input) && !IsSameFile(FolderOf(it.input), top);
    };
    std::map<std::string, const Report*> chosen;
    for (const Report& it : report_.models) {
      const Report*& model =
          chosen[is_above(it) ? FolderOf(FolderOf(it.output)) : FolderOf(it.output)];
      if (!model || NameOf(it.output) == "model.onnx") model = &it;
    }
    for (const auto& [folder, model] : chosen) {
      const std::string name = NameOf(model->output);
      const std::string source = FolderOf(model->input);
      const std::string path = JoinPath(folder, kGenerationConfig);
      const absl::StatusOr<std::string> text = MakeGenerationConfig(
          model->output, is_above(*model) ? JoinPath(NameOf(source), name) : name,
          IsConfiguredAbove(model->input) ? FolderOf(source) : source, *options_.passes.goal.target,
          report_.warnings);
      MILL_RETURN_IF_ERROR(
          Tolerate(InContext(absl::StrCat("no ", path, " for ", name), text.status())));
      if (!text.ok()) continue;
      MILL_RETURN_IF_ERROR(WriteSmallFile(path, *text));
      std::erase(report_.copied, path);
      report_.written.push_back(path);
    }
    return absl::OkStatus();
  }

  absl::Status Tolerate(const absl::Status& status) {
    if (!IsOfOneModel(status)) return status;
    report_.failures.push_back(status);
    return absl::OkStatus();
  }

  // Keeps the samples and the dumps of the models apart. `relative` is the folder in the tree.
  Options OptionsFor(const std::string& relative, const std::string& input) {
    Options options = WithOwnSamples(options_, relative, NameOf(input));
    absl::StrAppend(&options.dump_prefix, ++started_, "-", NameOf(input), "-");
    return options;
  }

  Job job_;
  const Options& options_;
  Resources resources_;
  BatchReport report_;
  int started_ = 0;
};

}  // namespace

bool IsBatch(const std::vector<std::string>& inputs, const Options& options) {
  return inputs.size() != 1 || options.share_weights || !options.variants.empty() ||
         IsFolder(inputs[0]);
}

absl::StatusOr<BatchReport> TransformBatch(Job job, const std::vector<std::string>& inputs,
                                           const std::string& output, const Options& options) {
  const bool has_folder = std::ranges::any_of(inputs, IsFolder);
  if (inputs.size() > 1 && (has_folder || !options.share_weights)) {
    return UsageError("unexpected argument '", inputs[1], "'; give one model, one folder, or ",
                      "several models with --share-weights");
  }
  const bool has_one_model = !has_folder && !options.variants.empty();
  if (!options.variants.empty()) MILL_RETURN_IF_ERROR(CheckVariantOptions(job, options));
  if (!options.checkpoint.empty() && !has_one_model)
    return UsageError("--checkpoint belongs to one model; give just that");
  if (!has_one_model && !IsFolder(output) && (FindFile(output) || IsModelPath(output))) {
    return UsageError("-o ", output, ": with ",
                      has_folder ? "a folder as input" : "--share-weights",
                      ", the output is a folder");
  }
  MILL_RETURN_IF_ERROR(ValidateSaveOptions(options.save));
  Batch batch(job, options);
  absl::Status status = has_folder      ? batch.RunFolder(inputs[0], output)
                        : has_one_model ? batch.RunVariants(inputs[0], output)
                                        : batch.RunListed(inputs, output);
  BatchReport report = std::move(batch).Take();
  if (!status.ok() && report.models.empty() && report.failures.empty()) return status;
  const absl::Status written = WriteReports(report.models, options.reports);
  for (const absl::Status& failure : {written, status}) {
    if (!failure.ok()) report.failures.push_back(failure);
  }
  return report;
}

}  // namespace onnxmill::internal
