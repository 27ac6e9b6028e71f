#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options/flag.h"

namespace onnxmill::internal {

struct CommandSyntax {
  std::string name;
  std::string summary;
  std::string operands_name;  // "IN"
  std::string operands_help;
  int min_operands = 0;
  int max_operands = 0;
  std::string output_help;  // If not empty, -o is required.
  std::vector<Flag> flags;
};

struct Arguments {
  // If not empty, the user asked for this text, and no command is to run.
  std::string help;
  bool wants_version = false;
  size_t command = 0;
  std::vector<std::string> operands;
  std::string output;
  std::vector<Setting> settings;  // In the order of the flags' declaration.
};

// Every error is one of usage.
absl::StatusOr<Arguments> ParseArguments(int argc, char** argv,
                                         const std::vector<CommandSyntax>& commands);

}  // namespace onnxmill::internal
