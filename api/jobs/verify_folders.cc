#include "api/jobs/verify_folders.h"

#include <map>
#include <set>

#include "api/jobs/folder/samples.h"
#include "api/jobs/job_files.h"
#include "api/jobs/verify.h"
#include "io/folder.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// The paths of the models, relative to `top`.
absl::StatusOr<std::set<std::string>> ListModels(const std::string& top, const std::string& skip) {
  MILL_ASSIGN_OR_RETURN(const ModelTree tree, ListModelTree(top, skip));
  std::set<std::string> paths;
  for (const FolderContents& folder : tree.folders) {
    for (const std::string& name : folder.models) paths.insert(JoinPath(folder.path, name));
  }
  return paths;
}

// Those of `pins` that name a dimension of this model's inputs.
std::map<std::string, int64_t> PinsFor(const std::string& path,
                                       const std::map<std::string, int64_t>& pins) {
  std::map<std::string, int64_t> own;
  if (pins.empty()) return own;
  const absl::StatusOr<LoadedModel> loaded = LoadModel(path);
  if (!loaded.ok()) return own;
  for (const Value* input : loaded->model->graph().inputs()) {
    if (!input->declaration() || !input->declaration()->type.innermost().shape) continue;
    for (const DeclaredDim& dim : *input->declaration()->type.innermost().shape) {
      if (pins.contains(dim.name)) own[dim.name] = pins.at(dim.name);
    }
  }
  return own;
}

// By the model's path. Fails if a --dim suits no model, or if a report would replace an input.
absl::StatusOr<std::map<std::string, Options>> OptionsByModel(const std::set<std::string>& models,
                                                              const std::string& a,
                                                              const std::string& b,
                                                              const Options& options) {
  JobFiles files(options);
  std::map<std::string, Options> by_model;
  std::map<std::string, int64_t> unused_pins = options.check.verify.dims;
  for (const std::string& path : models) {
    Options& own = by_model[path] = WithOwnSamples(options, FolderOf(path), NameOf(path));
    own.reports.clear();
    own.check.verify.dims = PinsFor(JoinPath(a, path), options.check.verify.dims);
    for (const auto& [name, size] : own.check.verify.dims) unused_pins.erase(name);
    files.AddInputsOf(own);
    files.AddModel(JoinPath(a, path));
    files.AddModel(JoinPath(b, path));
  }
  if (!unused_pins.empty())
    return UsageError("--dim: no model has a dimension '", unused_pins.begin()->first, "'");
  MILL_RETURN_IF_ERROR(files.Check());
  return by_model;
}

// The first reason stands, but a mismatch outweighs a doubt.
void Add(Verification model, Verification& all) {
  if (model.verdict != Verdict::kMatch && all.verdict != Verdict::kMismatch &&
      all.verdict != model.verdict) {
    all.verdict = model.verdict;
    all.reason = absl::StrCat(model.path, ": ", model.reason);
  }
  all.models.push_back(std::move(model));
}

}  // namespace

absl::StatusOr<Verification> VerifyFolders(const std::string& a, const std::string& b,
                                           const Options& options) {
  MILL_ASSIGN_OR_RETURN(const std::set<std::string> references, ListModels(a, /*skip=*/b));
  MILL_ASSIGN_OR_RETURN(const std::set<std::string> candidates, ListModels(b, /*skip=*/a));
  if (references.empty()) return ModelError(a, ": the folder holds no .onnx file");
  MILL_ASSIGN_OR_RETURN(const auto by_model, OptionsByModel(references, a, b, options));
  Verification all;
  for (const auto& [path, own] : by_model) {
    absl::StatusOr<Verification> one =
        Verification{.verdict = Verdict::kMismatch, .reason = "it is missing from " + b};
    if (candidates.contains(path)) one = VerifyFiles(JoinPath(a, path), JoinPath(b, path), own);
    if (absl::IsFailedPrecondition(one.status())) {
      one = Verification{.verdict = Verdict::kInconclusive,
                         .reason = std::string(one.status().message())};
    }
    MILL_RETURN_IF_ERROR(one.status());
    one->path = path;
    Add(*std::move(one), all);
  }
  for (const std::string& path : candidates) {
    if (!references.contains(path)) all.notes.push_back(absl::StrCat(path, " is only in ", b));
  }
  return all;
}

}  // namespace onnxmill::internal
