#include "api/jobs/diff/diff.h"

#include <set>

#include "api/jobs/job_files.h"
#include "check/verification/interface.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::vector<std::string> CompareOpsets(const Model& a, const Model& b) {
  std::set<std::string> domains;
  for (const Model* model : {&a, &b}) {
    for (const Opset& opset : model->opsets)
      domains.insert(IsStandardDomain(opset.domain) ? "ai.onnx" : opset.domain);
  }
  const auto word = [](int64_t version) { return version == 0 ? "absent" : absl::StrCat(version); };
  std::vector<std::string> changes;
  for (const std::string& domain : domains) {
    const int64_t before = a.opset(domain), after = b.opset(domain);
    if (before != after)
      changes.push_back(
          absl::StrCat("opset ", domain, " was ", word(before), ", is ", word(after)));
  }
  return changes;
}

}  // namespace

absl::StatusOr<ModelDifference> DiffModels(const LoadedModel& a, const LoadedModel& b,
                                           const Options& options) {
  JobFiles files(options);
  files.AddModel(a);
  files.AddModel(b);
  MILL_RETURN_IF_ERROR(files.Check());
  const Matching matching = MatchModels(*a.model, *b.model);
  ModelDifference difference{
      .names = {a.name(), b.name()},
      .summaries = {Summarize(*a.model, a.total_bytes()), Summarize(*b.model, b.total_bytes())},
      .interface = CompareInterfaces(*a.model, *b.model).all,
      .opsets = CompareOpsets(*a.model, *b.model),
      .regions = FindRegions(*a.model, *b.model, matching)};
  Resources resources(options.limits);
  const auto progress = [&](int64_t done, int64_t total) {
    if (options.progress) options.progress("comparing", done, total);
  };
  MILL_ASSIGN_OR_RETURN(difference.weights,
                        CompareWeights(*a.model, *b.model, matching, resources, progress));
  return difference;
}

}  // namespace onnxmill::internal
