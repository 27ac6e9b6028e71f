#pragma once

#include "absl/status/status.h"
#include "api/options/options.h"
#include "cli/arguments.h"

namespace onnxmill::internal {

struct Command {
  CommandSyntax syntax;  // Its flags are filled in from api/options.
  // Prints its results with PrintResult. The caller reports an error and sets the exit status.
  absl::Status (*run)(const Arguments&, const Options&);
};

Command OptimizeCommand();
Command ConvertCommand();
Command InspectCommand();
Command VerifyCommand();
Command ZooCommand();
Command TrainArtifactsCommand();
Command PassesCommand();

}  // namespace onnxmill::internal
