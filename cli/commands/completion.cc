// Writes a shell's completions from the table of flags, so that they are never out of date.

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

using Commands = std::vector<CommandSyntax>;

bool TakesNextWord(const Flag& flag) {
  return !flag.value_name.empty() && flag.implicit_value.empty();
}

// Where it offers no word, bash falls back on the names of files.
std::string ForBash(const Commands& commands) {
  std::vector<std::string> names;
  std::string values, flags;
  for (const CommandSyntax& command : commands) {
    names.push_back(command.name);
    absl::StrAppend(&flags, "    ", command.name, ":*:-*) words='--help",
                    command.output_help.empty() ? "" : " --output");
    for (const Flag& flag : command.flags) {
      absl::StrAppend(&flags, " --", flag.name);
      if (flag.choices.empty() || !TakesNextWord(flag)) continue;
      absl::StrAppend(&values, "    ", command.name, ":--", flag.name, ":*) words='",
                      absl::StrJoin(flag.choices, " "), "' ;;\n");
    }
    flags += "' ;;\n";
  }
  return absl::StrCat(
      "_onnxmill() {\n"
      "  local words= word=${COMP_WORDS[COMP_CWORD]}\n"
      "  case ${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD-1]}:$word in\n",
      "    completion:completion:*) words='bash zsh fish' ;;\n", values, flags,
      "  esac\n  ((COMP_CWORD == 1)) && words='", absl::StrJoin(names, " "),
      " --help --version'\n"
      "  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
      "}\n"
      "complete -o default -F _onnxmill onnxmill\n");
}

std::string ForFish(const Commands& commands) {
  const auto quoted = [](const std::string& text) {
    return absl::StrCat("'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
  };
  std::string script;
  for (const CommandSyntax& command : commands) {
    absl::StrAppend(&script, "complete -c onnxmill -n __fish_use_subcommand -f -a ", command.name,
                    " -d ", quoted(command.summary), "\n");
    const std::string start =
        "complete -c onnxmill -n '__fish_seen_subcommand_from " + command.name + "' -l ";
    if (!command.output_help.empty()) absl::StrAppend(&script, start, "output -s o -r\n");
    for (const Flag& flag : command.flags) {
      absl::StrAppend(&script, start, flag.name, TakesNextWord(flag) ? " -r" : "", " -d ",
                      quoted(flag.help));
      if (!flag.choices.empty())
        absl::StrAppend(&script, " -f -a ", quoted(absl::StrJoin(flag.choices, " ")));
      script += "\n";
    }
  }
  return script;
}

}  // namespace

Command CompletionCommand(const std::vector<Command>& others) {
  const CommandSyntax own{.name = "completion",
                          .summary = "Print a script that completes commands and flags",
                          .operands_name = "SHELL",
                          .operands_help = "bash, zsh or fish",
                          .min_operands = 1,
                          .max_operands = 1};
  Commands all;
  for (const Command& command : others) all.push_back(command.syntax);
  all.push_back(own);
  return {own, [all](const Arguments& arguments, const Options&) {
            const std::string& shell = arguments.operands[0];
            if (shell == "bash") return PrintResult(ForBash(all));
            if (shell == "zsh")
              return PrintResult("autoload -U +X bashcompinit && bashcompinit\n" + ForBash(all));
            if (shell == "fish") return PrintResult(ForFish(all));
            return UsageError("'", shell, "' is not one of bash, zsh, fish");
          }};
}

}  // namespace onnxmill::internal
