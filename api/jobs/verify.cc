#include "api/jobs/verify.h"

#include "api/jobs/job_files.h"
#include "api/jobs/verify_folders.h"
#include "check/verification/verifier.h"
#include "io/load.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::StatusOr<Verification> VerifyFiles(const std::string& a, const std::string& b,
                                         const Options& options) {
  const std::optional<FileInfo> first = FindFile(a), second = FindFile(b);
  if (first && second && (first->is_folder() || second->is_folder())) {
    if (first->is_folder() && second->is_folder()) return VerifyFolders(a, b, options);
    return UsageError("give two models, or two folders; only ", first->is_folder() ? a : b,
                      " is a folder");
  }
  MILL_ASSIGN_OR_RETURN(const LoadedModel reference, LoadModel(a));
  MILL_ASSIGN_OR_RETURN(const LoadedModel candidate, LoadModel(b));
  return VerifyModels(reference, candidate, /*is_b_as_saved=*/true, options);
}

absl::StatusOr<Verification> VerifyModels(const LoadedModel& a, const LoadedModel& b,
                                          bool is_b_as_saved, const Options& options) {
  JobFiles files(options);
  files.AddModel(a);
  files.AddModel(b);
  MILL_RETURN_IF_ERROR(files.Check());
  Resources resources(options.limits);
  OnnxRuntime runtime(options.check.runtime, options.temp_dir, resources);
  runtime.progress = options.progress;
  if (options.progress) options.progress("running A", 0, 0);
  Verifier::Setup setup{.options = options.check.verify};
  if (a.name() != kPathless && a.name() != b.name()) setup.reference_name = a.name();
  if (is_b_as_saved) setup.candidate_name = b.name();
  MILL_ASSIGN_OR_RETURN(const auto verifier, Verifier::Make(*a.model, *b.model, setup, runtime));
  if (options.progress) options.progress("running B", 0, 0);
  return verifier->Judge({*b.model, is_b_as_saved ? b.name() : ""});
}

}  // namespace onnxmill::internal
