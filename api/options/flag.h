#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace onnxmill::internal {

struct Options;

// One named setting. The command line, the environment and manifests all go through these.
struct Flag {
  std::string name;        // Without dashes: "max-memory".
  std::string value_name;  // "SIZE"; empty for a switch, which is set to "true" or "false".
  std::string help;
  // An error says what is wrong with the value; the caller adds where it came from.
  std::function<absl::Status(Options&, std::string_view value)> set;

  std::string group;
  std::vector<std::string> commands;  // None stands for all.
  bool repeatable = false;
  std::vector<std::string> choices;  // All its values, if they are few.
  // If not empty, the value may be left out, or else must follow an equals sign.
  std::string implicit_value;
  // Whether ONNXMILL_NAME supplies it where the command line does not.
  bool from_environment = false;
};

// A flag's name and value.
using Setting = std::pair<std::string, std::string>;

}  // namespace onnxmill::internal
