#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Hands out the names that the training runtime and its users rely on.
class Names {
 public:
  explicit Names(Model& model);

  // The value must exist.
  Value* Find(const std::string& name) const { return values_.at(name); }
  // Takes the name from whichever inner value has it. Fails if an input or an output does.
  absl::Status Give(Value* value, const std::string& name);

 private:
  absl::flat_hash_map<std::string, Value*> values_;
};

}  // namespace onnxmill::internal
