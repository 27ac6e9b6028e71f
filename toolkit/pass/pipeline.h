#pragma once

#include <string>
#include <vector>

namespace onnxmill::internal {

// Passes, by name, that run in order: once, or round after round until none changes the model.
struct Stage {
  std::vector<std::string> passes;
  bool repeat = false;
};

using Pipeline = std::vector<Stage>;

inline void Append(Pipeline& pipeline, const Pipeline& more) {
  pipeline.insert(pipeline.end(), more.begin(), more.end());
}

}  // namespace onnxmill::internal
