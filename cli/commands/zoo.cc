#include "api/jobs/zoo/zoo.h"

#include <climits>

#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunZooCommand(const Arguments& arguments, const Options& options) {
  MILL_ASSIGN_OR_RETURN(const ZooReport zoo, RunZoo(arguments.operands, options));
  MILL_RETURN_IF_ERROR(PrintResult(options.json ? ZooToJson(zoo).ToString() : ZooToText(zoo)));
  MILL_RETURN_IF_ERROR(zoo.error);
  if (zoo.failure_count() == 0) return absl::OkStatus();
  return CheckFailure(zoo.failure_count(), " of ", zoo.rows.size(), " models failed");
}

}  // namespace

Command ZooCommand() {
  return {{.name = "zoo",
           .summary = "Optimize and check many models against a baseline",
           .operands_name = "SOURCE",
           .operands_help = "Folders of models, JSON manifests, or models",
           .min_operands = 1,
           .max_operands = INT_MAX},
          RunZooCommand};
}

}  // namespace onnxmill::internal
