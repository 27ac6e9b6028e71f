#include "api/jobs/profile/profile.h"

#include "api/reports/files.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunProfile(const Arguments& arguments, const Options& options) {
  std::vector<LoadedModel> models;
  for (const std::string& path : arguments.operands) {
    MILL_ASSIGN_OR_RETURN(models.emplace_back(), LoadModel(path));
  }
  MILL_ASSIGN_OR_RETURN(const std::vector<Profile> profiles, ProfileModels(models, options));
  const Rendering rendering = Render(profiles);
  absl::Status written = WriteReports(rendering, options.reports);
  MILL_RETURN_IF_ERROR(PrintResult(options.json ? rendering.json : rendering.text));
  return written;
}

}  // namespace

Command ProfileCommand() {
  return {{.name = "profile",
           .summary = "Show where a model spends its time in ONNX Runtime",
           .operands_name = "MODELS",
           .operands_help = "The model, and perhaps another to show beside it",
           .min_operands = 1,
           .max_operands = 2},
          RunProfile};
}

}  // namespace onnxmill::internal
