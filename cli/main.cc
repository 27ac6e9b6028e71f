#include <cstdlib>
#include <filesystem>
#include <new>

#include "api/options/flags.h"
#include "api/version.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/os/program.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::vector<Command> AllCommands() {
  std::vector<Command> commands = {
      OptimizeCommand(), ConvertCommand(), InspectCommand(),        VerifyCommand(), DiffCommand(),
      ProfileCommand(),  ZooCommand(),     TrainArtifactsCommand(), PassesCommand(),
  };
  for (Command& command : commands) command.syntax.flags = FlagsOf(command.syntax.name);
  commands.push_back(CompletionCommand(commands));
  return commands;
}

// `bazel run` starts us elsewhere, and says where the user is.
void ReturnToUsersFolder() {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code error;
  const std::string here = std::filesystem::current_path(error);
  if (!folder || here.find("/onnxmill.runfiles/") == std::string::npos) return;
  std::filesystem::current_path(folder, error);
  if (error) Log(LogLevel::kWarning, absl::StrCat("can't change to ", folder));
}

absl::Status Run(int argc, char** argv) {
  const std::vector<Command> commands = AllCommands();
  std::vector<CommandSyntax> syntax;
  syntax.reserve(commands.size());
  for (const Command& command : commands) syntax.push_back(command.syntax);
  MILL_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(argc, argv, syntax));
  if (arguments.wants_version) return PrintResult(DescribeVersions() + "\n");
  if (!arguments.help.empty()) return PrintResult(arguments.help);

  const Command& command = commands[arguments.command];
  Options options;
  MILL_RETURN_IF_ERROR(ApplyEnvironment(command.syntax.name, arguments.settings, options));
  MILL_RETURN_IF_ERROR(ApplySettings(command.syntax.name, arguments.settings, options));
  SetLogLevel(options.log_level);
  if (!IsLogged(LogLevel::kInfo)) options.progress = MakeProgressLine();
  options.limits.is_cancelled = [] { return CaughtSignal() != 0; };
  ReturnToUsersFolder();
  CatchSignals();
  return command.run(arguments, options);
}

absl::Status RunGuarded(int argc, char** argv) {
  try {
    return Run(argc, argv);
  } catch (const std::bad_alloc&) {
    return IoError("out of memory");
  } catch (const std::exception& error) {
    return InternalError(error.what());
  }
}

int ExitStatus(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kAborted:
      return 1;
    case absl::StatusCode::kInvalidArgument:
      return 2;
    case absl::StatusCode::kFailedPrecondition:
      return 3;
    case absl::StatusCode::kUnavailable:
      return 4;
    case absl::StatusCode::kCancelled:
      return 128 + CaughtSignal();
    default:
      return 5;
  }
}

}  // namespace
}  // namespace onnxmill::internal

int main(int argc, char** argv) {
  const absl::Status status = onnxmill::internal::RunGuarded(argc, argv);
  const int exit_status = onnxmill::internal::ExitStatus(status);
  if (status.ok() || (exit_status == 1 && status.message().empty())) return exit_status;
  onnxmill::internal::ClearProgressLine();
  onnxmill::internal::Log(
      onnxmill::internal::LogLevel::kError,
      absl::StrCat(status.message(),
                   exit_status == 5 ? " (this is a fault in onnxmill; please report it)" : ""));
  return exit_status;
}
