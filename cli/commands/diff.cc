#include "api/jobs/diff/diff.h"

#include "api/reports/files.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunDiff(const Arguments& arguments, const Options& options) {
  MILL_ASSIGN_OR_RETURN(const LoadedModel a, LoadModel(arguments.operands[0]));
  MILL_ASSIGN_OR_RETURN(const LoadedModel b, LoadModel(arguments.operands[1]));
  MILL_ASSIGN_OR_RETURN(const ModelDifference difference, DiffModels(a, b, options));
  const Rendering rendering = Render(difference);
  const absl::Status written = WriteReports(rendering, options.reports);
  MILL_RETURN_IF_ERROR(PrintResult(options.json ? rendering.json : rendering.text));
  MILL_RETURN_IF_ERROR(written);
  // A difference sets the exit status, but is no error to print.
  return difference.is_empty() ? absl::OkStatus() : CheckFailure("");
}

}  // namespace

Command DiffCommand() {
  return {{.name = "diff",
           .summary = "Show how two models differ, without running them",
           .operands_name = "TWO_MODELS",
           .operands_help = "A and B",
           .min_operands = 2,
           .max_operands = 2},
          RunDiff};
}

}  // namespace onnxmill::internal
