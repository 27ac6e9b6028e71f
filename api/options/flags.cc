#include "api/options/flags.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "api/options/table.h"

namespace onnxmill::internal {

std::vector<Flag> FlagsOf(std::string_view command) {
  FlagTable table;
  AddPipelineFlags(table);
  AddFusionFlags(table);
  AddGenerationFlags(table);
  AddEditFlags(table);
  AddTrainingFlags(table);
  AddPrecisionFlags(table);
  AddQuantizeFlags(table);
  AddSaveFlags(table);
  AddCheckFlags(table);
  AddZooFlags(table);
  AddReportFlags(table);
  AddGeneralFlags(table);
  std::vector<Flag> flags = std::move(table).Take();
  std::erase_if(flags, [&](const Flag& flag) {
    return !flag.commands.empty() && std::ranges::count(flag.commands, command) == 0;
  });
  return flags;
}

bool TakesPath(const Flag& flag) {
  constexpr std::string_view kNames[] = {"DIR", "FILE", "LIB", "PATH"};
  return std::ranges::count(kNames, flag.value_name) > 0;
}

absl::Status ApplySettings(std::string_view command, const std::vector<Setting>& settings,
                           Options& options) {
  const std::vector<Flag> flags = FlagsOf(command);
  for (const auto& [name, value] : settings) {
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end()) return UsageError("`", command, "` has no option --", name);
    MILL_RETURN_IF_ERROR(InContext("--" + name, flag->set(options, value)));
    options.settings.emplace_back(name, value);
  }
  return absl::OkStatus();
}

absl::Status ApplyEnvironment(std::string_view command, const std::vector<Setting>& given,
                              Options& options) {
  for (const Flag& flag : FlagsOf(command)) {
    if (!flag.from_environment || std::ranges::count(given, flag.name, &Setting::first) > 0)
      continue;
    const std::string variable =
        "ONNXMILL_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag.name, {{"-", "_"}}));
    const char* value = std::getenv(variable.c_str());
    if (!value || !*value) continue;
    MILL_RETURN_IF_ERROR(InContext(variable, flag.set(options, value)));
    options.settings.emplace_back(flag.name, value);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
