#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal::io {

// Finds the function of a model that a node calls.
class FunctionIndex {
 public:
  explicit FunctionIndex(const Model& model);

  // Null if the node calls none. Of several with one name, the first.
  const Function* Callee(const Node& node) const;
  // Fails if a function is defined twice, or calls itself by any route.
  absl::Status Verify() const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  const Model& model_;
  absl::flat_hash_map<Key, const Function*> functions_;
};

}  // namespace onnxmill::internal::io
