#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxmill::internal {

// A size, a name, or neither.
struct RequestedDim {
  std::optional<int64_t> size;
  std::string name;
};

// Every name is one that the model has before any edit, and none repeats within a list.
struct EditOptions {
  std::vector<std::pair<std::string, std::vector<RequestedDim>>> input_shapes;
  std::vector<std::pair<std::string, RequestedDim>> dims;
  // The part to keep. An empty list leaves that end of the model where it is.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::pair<std::string, std::string>> renames;
  bool freeze_inputs = false;
};

}  // namespace onnxmill::internal
