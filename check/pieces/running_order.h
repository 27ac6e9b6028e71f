#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// The steps of a model's main graph, and how long each value is needed. A Constant node is no step:
// like an initializer, it goes into each piece that reads it.
class RunningOrder {
 public:
  // The last use of the model's outputs.
  static constexpr size_t kEnd = SIZE_MAX;

  // `model` must outlive this, unchanged.
  explicit RunningOrder(const Model& model);

  const Model& model() const { return model_; }
  const std::vector<const Node*>& steps() const { return steps_; }
  // What a step reads, with what its subgraphs capture. Each value once.
  const std::vector<Value*>& operands(size_t step) const { return operands_[step]; }
  // The last step that reads the value, or else the one that makes it.
  size_t last_step(const Value& value) const { return last_steps_[value.id()]; }
  size_t last_use(const Value& value) const {
    return value.is_graph_output() ? kEnd : last_step(value);
  }

 private:
  const Model& model_;
  std::vector<const Node*> steps_;
  std::vector<std::vector<Value*>> operands_;
  std::vector<size_t> last_steps_;  // By Value::id.
};

// Whether a step makes the value.
bool IsComputed(const Value& value);

}  // namespace onnxmill::internal
