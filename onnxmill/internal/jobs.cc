#include "api/jobs/diff/diff.h"
#include "api/jobs/inspect/inspect.h"
#include "api/jobs/profile/profile.h"
#include "api/jobs/training/artifacts.h"
#include "api/jobs/transform.h"
#include "api/jobs/verify.h"
#include "api/reports/files.h"
#include "api/reports/render.h"
#include "api/version.h"
#include "onnxmill/internal/access.h"
#include "onnxmill/internal/transform.h"

namespace onnxmill {
namespace {

using internal::Access;
using internal::Guarded;

Report MakeReport(internal::Rendering rendering, const internal::SaveResult& saved = {}) {
  Report report{std::move(rendering.text), std::move(rendering.json),
                std::move(rendering.warnings)};
  for (const internal::SavedFile& file : saved.files)
    report.files.push_back({file.path, file.size});
  return report;
}

absl::StatusOr<Report> Deliver(internal::Rendering rendering, const internal::Options& options) {
  MILL_RETURN_IF_ERROR(WriteReports(rendering, options.reports));
  return MakeReport(std::move(rendering));
}

absl::StatusOr<internal::Verification> VerifySources(const Source& a, const Source& b,
                                                     const internal::Options& options) {
  if (Access::PathOf(a) && Access::PathOf(b))
    return VerifyFiles(*Access::PathOf(a), *Access::PathOf(b), options);
  MILL_ASSIGN_OR_RETURN(const auto reference, Access::Open(a));
  MILL_ASSIGN_OR_RETURN(const auto candidate, Access::Open(b));
  return VerifyModels(reference, candidate, Access::PathOf(b) != nullptr, options);
}

}  // namespace

absl::StatusOr<Report> internal::Transform(Job job, const Source& input,
                                           const std::optional<std::string>& output,
                                           const onnxmill::Options& options,
                                           onnxmill::Model* result) {
  return Guarded([&]() -> absl::StatusOr<onnxmill::Report> {
    if (output == "") return UsageError("the output's path is empty");
    MILL_ASSIGN_OR_RETURN(const Options resolved,
                          Access::Resolve(options, job == Job::kOptimize ? "optimize" : "convert",
                                          output.has_value()));
    Report report;
    const bool writes = output && !resolved.save.dry_run;
    if (const std::string* path = Access::PathOf(input); path && output && (writes || !result)) {
      MILL_ASSIGN_OR_RETURN(report, TransformFile(job, *path, *output, resolved));
    } else {
      if (!path && !resolved.check.cache_dir.empty())
        return UsageError("--cache-dir goes by the input's files, so it needs a path");
      MILL_ASSIGN_OR_RETURN(LoadedModel loaded, Access::Open(input));
      MILL_ASSIGN_OR_RETURN(report, TransformLoaded(job, loaded, output.value_or(""), resolved));
      loaded.warnings.clear();
      if (result && !writes) *result = *Access::Wrap(std::move(loaded));
    }
    if (result && writes) {
      MILL_ASSIGN_OR_RETURN(*result, onnxmill::Model::Load(*output));
    }
    return MakeReport({ReportToText(report), ReportToJson(report).ToString(), report.warnings},
                      report.saved);
  });
}

absl::StatusOr<Report> Optimize(const Source& input, const std::string& output,
                                const Options& options) {
  return Transform(internal::Job::kOptimize, input, output, options);
}

absl::StatusOr<Report> Convert(const Source& input, const std::string& output,
                               const Options& options) {
  return Transform(internal::Job::kConvert, input, output, options);
}

absl::StatusOr<Report> Inspect(const Source& input, const Options& options) {
  return Guarded([&]() -> absl::StatusOr<Report> {
    MILL_ASSIGN_OR_RETURN(const auto resolved, Access::Resolve(options, "inspect"));
    internal::Rendering rendering;
    if (const std::string* path = Access::PathOf(input)) {
      MILL_ASSIGN_OR_RETURN(rendering, InspectFile(*path, resolved));
    } else {
      MILL_ASSIGN_OR_RETURN(const auto loaded, Access::Open(input));
      MILL_ASSIGN_OR_RETURN(rendering, InspectModel(loaded, resolved));
    }
    return MakeReport(std::move(rendering));
  });
}

absl::StatusOr<Verification> Verify(const Source& a, const Source& b, const Options& options) {
  return Guarded([&]() -> absl::StatusOr<Verification> {
    MILL_ASSIGN_OR_RETURN(const auto resolved, Access::Resolve(options, "verify"));
    MILL_ASSIGN_OR_RETURN(const auto result, VerifySources(a, b, resolved));
    MILL_RETURN_IF_ERROR(WriteReports(result, resolved.reports));
    return Verification{
        static_cast<Verification::Verdict>(result.verdict), result.reason,
        MakeReport({VerificationToText(result), VerificationToJson(result).ToString()})};
  });
}

absl::StatusOr<Comparison> Diff(const Source& a, const Source& b, const Options& options) {
  return Guarded([&]() -> absl::StatusOr<Comparison> {
    MILL_ASSIGN_OR_RETURN(const auto resolved, Access::Resolve(options, "diff"));
    MILL_ASSIGN_OR_RETURN(const auto first, Access::Open(a));
    MILL_ASSIGN_OR_RETURN(const auto second, Access::Open(b));
    MILL_ASSIGN_OR_RETURN(const auto difference, DiffModels(first, second, resolved));
    MILL_ASSIGN_OR_RETURN(Report report, Deliver(Render(difference), resolved));
    return Comparison{difference.is_empty(), std::move(report)};
  });
}

absl::StatusOr<Report> Profile(const std::vector<Source>& models, const Options& options) {
  return Guarded([&]() -> absl::StatusOr<Report> {
    if (models.empty() || models.size() > 2) return internal::UsageError("give one model, or two");
    MILL_ASSIGN_OR_RETURN(const auto resolved, Access::Resolve(options, "profile"));
    std::vector<internal::LoadedModel> loaded;
    for (const Source& source : models) {
      MILL_ASSIGN_OR_RETURN(loaded.emplace_back(), Access::Open(source));
    }
    MILL_ASSIGN_OR_RETURN(const auto profiles, ProfileModels(loaded, resolved));
    return Deliver(Render(profiles), resolved);
  });
}

absl::StatusOr<Report> TrainArtifacts(const Source& input, const std::string& folder,
                                      const Options& options) {
  return Guarded([&]() -> absl::StatusOr<Report> {
    MILL_ASSIGN_OR_RETURN(const auto resolved, Access::Resolve(options, "train-artifacts"));
    MILL_ASSIGN_OR_RETURN(auto loaded, Access::Open(input));
    MILL_ASSIGN_OR_RETURN(const auto report,
                          WriteTrainingArtifacts(std::move(loaded), folder, resolved));
    return MakeReport(
        {TrainingReportToText(report), TrainingReportToJson(report).ToString(), report.warnings},
        report.saved);
  });
}

std::string_view Version() { return internal::kVersion; }

}  // namespace onnxmill
