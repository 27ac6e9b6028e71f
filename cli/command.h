#pragma once

#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "api/options/options.h"
#include "cli/arguments.h"

namespace onnxmill::internal {

struct Command {
  CommandSyntax syntax;  // Its flags are filled in from api/options.
  // Prints its results with PrintResult. The caller reports an error and sets the exit status.
  std::function<absl::Status(const Arguments&, const Options&)> run;
};

Command OptimizeCommand();
Command ConvertCommand();
Command InspectCommand();
Command VerifyCommand();
Command DiffCommand();
Command ProfileCommand();
Command ZooCommand();
Command TrainArtifactsCommand();
Command PassesCommand();
Command CompletionCommand(const std::vector<Command>& others);

}  // namespace onnxmill::internal
