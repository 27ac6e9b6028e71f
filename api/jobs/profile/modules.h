#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Tells which part of the source model a node came from, going by what the exporter left in its
// name or its metadata. Repeated layers are one module: "/encoder/layer.3/output/Add" is of
// "encoder/layer.*/output".
class Modules {
 public:
  explicit Modules(const Model& model);

  // ONNX Runtime makes the names of its fused nodes by adding to those of nodes and values.
  std::string Of(std::string_view name_in_runtime) const;

 private:
  absl::flat_hash_map<std::string, std::string> by_name_;
};

}  // namespace onnxmill::internal
