#include "io/save.h"

#include "io/endings.h"
#include "io/plan/save_plan.h"
#include "io/write/destination.h"
#include "io/write/transaction.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kSharedStem = "shared";

absl::Status CheckNames(const std::vector<NamedModel>& models, const SaveOptions& options) {
  NameSet names;
  for (const auto& [model, name] : models) {
    if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
      return UsageError("'", name, "' is not the name of a file");
    }
    // Other tools would read these as the formats that they name.
    for (const std::string_view ending :
         {".ort", ".json", ".textproto", ".prototxt", ".pbtxt", ".txtpb"}) {
      if (absl::EndsWithIgnoreCase(name, ending))
        return UsageError(name, ": onnxmill writes .onnx and .onnxtxt files, not ", ending);
    }
    if (!names.insert(name).second) {
      return UsageError("two models would both be saved as '", name, "'; rename one");
    }
    if (IsTextPath(name) && options.metadata == MetadataMode::kSplit) {
      return UsageError(name, ": a text file can't have a sidecar; leave out --metadata split");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SaveResult> Save(const std::vector<NamedModel>& models, const std::string& folder,
                                bool share, const SaveOptions& options, Resources& resources) {
  MILL_RETURN_IF_ERROR(ValidateSaveOptions(options));
  MILL_RETURN_IF_ERROR(CheckNames(models, options));
  std::vector<std::string> names;
  names.reserve(models.size());
  for (const NamedModel& model : models) names.push_back(model.file_name);
  io::Destination destination(folder, std::move(names), options.inputs, *options.file_system,
                              options.survey);
  if (options.for_browser) destination.TakeBrowserNames();
  MILL_RETURN_IF_ERROR(destination.CheckModelPaths());

  std::vector<std::string> renamings;
  std::vector<io::SavePlan::Request> requests;
  requests.reserve(models.size());
  for (const auto& [model, name] : models) {
    requests.push_back({model, destination.PathOf(name), destination.ChooseStem(name, renamings)});
  }
  const std::string stem =
      share ? destination.ChooseStem(kSharedStem, renamings) : requests[0].sidecar_stem;
  MILL_ASSIGN_OR_RETURN(io::SavePlan plan,
                        io::SavePlan::Make(requests, stem, share, options, resources));

  using Role = SourceFile::Role;
  SaveResult result{.steps = plan.steps(), .warnings = plan.warnings()};
  for (const io::FilePlan& file : plan.models()) {
    result.files.push_back({Role::kModel, destination.PathOf(file.name), file.size});
  }
  for (const io::FilePlan& file : plan.companions()) {
    const Role role = file.name.ends_with(io::kSidecarExtension) ? Role::kMetadata : Role::kData;
    result.files.push_back({role, destination.PathOf(file.name), file.size});
  }
  if (!plan.companions().empty()) {
    result.warnings.insert(result.warnings.end(), renamings.begin(), renamings.end());
  }
  MILL_RETURN_IF_ERROR(io::Commit(plan, destination, options, resources, result.warnings));
  if (options.dry_run) return result;
  if (const std::vector<std::string> orphans = destination.OrphanedInputData(); !orphans.empty()) {
    result.warnings.push_back(
        absl::StrCat("the model no longer needs '", orphans[0], "'",
                     orphans.size() > 1 ? absl::StrCat(" and ", orphans.size() - 1, " more") : "",
                     "; only data files that onnxmill named are removed"));
  }
  return result;
}

}  // namespace

int64_t SaveResult::total_bytes() const {
  int64_t total = 0;
  for (const SavedFile& file : files) total += file.size;
  return total;
}

absl::StatusOr<SaveResult> SaveModel(const Model& model, const std::string& path,
                                     const SaveOptions& options, Resources& resources) {
  if (path.ends_with('/')) return UsageError(path, ": it is a folder; name the file to write");
  return Save({{&model, NameOf(path)}}, FolderOf(path), /*share=*/false, options, resources);
}

absl::StatusOr<SaveResult> SaveModelsSharingWeights(const std::vector<NamedModel>& models,
                                                    const std::string& folder,
                                                    const SaveOptions& options,
                                                    Resources& resources) {
  if (models.empty()) return UsageError("there are no models to save");
  if (options.external_data == ExternalData::kNever) {
    return UsageError("--share-weights needs a data file; leave out --external-data never");
  }
  return Save(models, folder, /*share=*/true, options, resources);
}

}  // namespace onnxmill::internal
