// `inspect`.

#include "api/jobs/inspect/inspect.h"

#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunInspect(const Arguments& arguments, const Options& options) {
  MILL_ASSIGN_OR_RETURN(const Rendering inspection, InspectFile(arguments.operands[0], options));
  PrintWarnings(inspection.warnings);
  return PrintResult(options.json ? inspection.json : inspection.text);
}

}  // namespace

Command InspectCommand() {
  return {{.name = "inspect",
           .summary = "Show the interface, the operators, where the bytes are and what is shared",
           .operands_name = "MODEL",
           .operands_help = "An .onnx or .onnxtxt file, whose data may be absent; a folder; or a "
                            "training checkpoint",
           .min_operands = 1,
           .max_operands = 1},
          RunInspect};
}

}  // namespace onnxmill::internal
