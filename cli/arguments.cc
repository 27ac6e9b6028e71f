#include "cli/arguments.h"

#include <algorithm>

#include "CLI/CLI.hpp"
#include "absl/strings/str_join.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

void Declare(const Flag& flag, CLI::App& command) {
  const std::string name = "--" + flag.name;
  CLI::Option* option = nullptr;
  if (flag.value_name.empty() || !flag.implicit_value.empty()) {
    option = command.add_flag(name, flag.help);
    if (!flag.implicit_value.empty()) option->option_text("[=" + flag.value_name + "]");
  } else {
    option = command.add_option(name, flag.help)->option_text(flag.value_name);
  }
  option->group(flag.group)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Declare(const CommandSyntax& syntax, CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(syntax.name, syntax.summary);
  if (syntax.max_operands > 0) {
    command.add_option(syntax.operands_name, arguments.operands, syntax.operands_help)
        ->required(syntax.min_operands > 0)
        ->option_text(" ");
  }
  if (!syntax.output_help.empty()) {
    command.add_option("-o,--output", arguments.output, syntax.output_help + " (required)")
        ->option_text("OUT");
  }
  for (const Flag& flag : syntax.flags) Declare(flag, command);
}

absl::Status Collect(const CommandSyntax& syntax, const CLI::App& command, Arguments& arguments) {
  if (std::ssize(arguments.operands) < syntax.min_operands) {
    return UsageError("`", syntax.name, "` needs ", syntax.operands_name, "; see `onnxmill ",
                      syntax.name, " --help`");
  }
  if (std::ssize(arguments.operands) > syntax.max_operands) {
    return UsageError("unexpected argument '", arguments.operands[syntax.max_operands],
                      "'; see `onnxmill ", syntax.name, " --help`");
  }
  if (!syntax.output_help.empty() && (arguments.output.empty() || arguments.output == "-"))
    return UsageError("-o: name the output, as in `onnxmill ", syntax.name, " IN -o OUT`");
  for (const Flag& flag : syntax.flags) {
    std::vector<std::string> values = command.get_option("--" + flag.name)->results();
    // As in most tools, the last one wins, so a script can override what it was handed.
    if (!flag.repeatable && values.size() > 1) values = {values.back()};
    for (const std::string& value : values) {
      const bool is_bare = !flag.implicit_value.empty() && value == "true";
      arguments.settings.emplace_back(flag.name, is_bare ? flag.implicit_value : value);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Arguments> ParseArguments(int argc, char** argv,
                                         const std::vector<CommandSyntax>& commands) {
  CLI::App app("Optimizes and converts ONNX models of any size.", "onnxmill");
  app.set_version_flag("--version", std::string(),
                       "Print the versions of onnxmill, onnx and ONNX Runtime");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  Arguments arguments;
  for (const CommandSyntax& syntax : commands) Declare(syntax, app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return Arguments{.help = app.help()};
  } catch (const CLI::CallForVersion&) {
    return Arguments{.wants_version = true};
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    if (chosen.empty() && argc > 1 && argv[1][0] != '-') {
      const auto name = [](std::string* out, const CommandSyntax& it) { out->append(it.name); };
      return UsageError("there is no command '", argv[1], "'; the commands are ",
                        absl::StrJoin(commands, ", ", name));
    }
    return UsageError(error.what(), "; see `onnxmill ",
                      chosen.empty() ? "" : chosen[0]->get_name() + " ", "--help`");
  }
  if (app.get_subcommands().empty()) return UsageError("no command given; see `onnxmill --help`");
  const CLI::App& chosen = *app.get_subcommands()[0];
  const auto syntax = std::ranges::find(commands, chosen.get_name(), &CommandSyntax::name);
  arguments.command = syntax - commands.begin();
  MILL_RETURN_IF_ERROR(Collect(*syntax, chosen, arguments));
  return arguments;
}

}  // namespace onnxmill::internal
