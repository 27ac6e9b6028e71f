#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <new>

#include "api/options/flags.h"
#include "api/version.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::atomic<int> caught_signal = 0;

// The job stops at its next check and cleans up. A second signal ends the process at once.
void CatchSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN || signal != SIGHUP) sigaction(signal, &action, nullptr);
  }
  // A file size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

// `bazel run` starts us elsewhere, and says where the user is.
void ReturnToUsersFolder() {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  char here[4096];
  const bool in_runfiles =
      getcwd(here, sizeof here) &&
      std::string_view(here).find("/onnxmill.runfiles/") != std::string_view::npos;
  if (folder && in_runfiles && chdir(folder) != 0)
    Log(LogLevel::kWarning, absl::StrCat("can't change to ", folder));
}

absl::Status Run(int argc, char** argv) {
  const std::vector<Command> commands = {
      OptimizeCommand(), ConvertCommand(), InspectCommand(),

      VerifyCommand(),   ZooCommand(),     TrainArtifactsCommand(),

      PassesCommand(),
  };
  std::vector<CommandSyntax> syntax;
  for (const Command& command : commands) {
    syntax.push_back(command.syntax);
    syntax.back().flags = FlagsOf(command.syntax.name);
  }
  MILL_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(argc, argv, syntax));
  if (arguments.wants_version) return PrintResult(DescribeVersions() + "\n");
  if (!arguments.help.empty()) return PrintResult(arguments.help);

  const Command& command = commands[arguments.command];
  Options options;
  MILL_RETURN_IF_ERROR(ApplyEnvironment(command.syntax.name, arguments.settings, options));
  MILL_RETURN_IF_ERROR(ApplySettings(command.syntax.name, arguments.settings, options));
  SetLogLevel(options.log_level);
  if (!IsLogged(LogLevel::kInfo)) options.progress = MakeProgressLine();
  options.limits.is_cancelled = [] { return caught_signal != 0; };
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
      return 128 + caught_signal;
    default:
      return 5;
  }
}

}  // namespace
}  // namespace onnxmill::internal

int main(int argc, char** argv) {
  const absl::Status status = onnxmill::internal::RunGuarded(argc, argv);
  const int exit_status = onnxmill::internal::ExitStatus(status);
  if (status.ok()) return exit_status;
  onnxmill::internal::ClearProgressLine();
  onnxmill::internal::Log(
      onnxmill::internal::LogLevel::kError,
      absl::StrCat(status.message(),
                   exit_status == 5 ? " (this is a fault in onnxmill; please report it)" : ""));
  return exit_status;
}
