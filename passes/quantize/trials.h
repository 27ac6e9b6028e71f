#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "passes/quantize/method.h"

namespace onnxmill::internal {

// Makes quantized copies of a model to try out, at the cost of its graph.
class Trials {
 public:
  // Which of the passes after this one run on a copy too.
  enum class Later { kNone, kConversions, kAll };

  // All must outlive this, and the model must stay as it is.
  Trials(const Method& method, const Model& model, PassContext& context);

  // With these studied weights of the model quantized, and the others in float.
  absl::StatusOr<std::unique_ptr<Model>> Make(const std::vector<const Weight*>& weights,
                                              Later later) const;

 private:
  const Method& method_;
  const Model& model_;
  PassContext& context_;
  // In AllNodes, which lists those of a copy in the same order.
  absl::flat_hash_map<const Node*, size_t> node_places_;
};

}  // namespace onnxmill::internal
