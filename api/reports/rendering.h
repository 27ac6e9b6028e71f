#pragma once

#include <string>
#include <vector>

namespace onnxmill::internal {

// The result of a job, as the command prints it.
struct Rendering {
  std::string text;
  std::string json;
  std::vector<std::string> warnings;  // Not in the text, since they go to stderr.
  std::string html;                   // For the jobs that have a page.
};

}  // namespace onnxmill::internal
