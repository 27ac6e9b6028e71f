#include "check/pieces/running_order.h"

#include <algorithm>

#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

RunningOrder::RunningOrder(const Model& model)
    : model_(model), last_steps_(model.value_id_limit()) {
  for (const Node* node : model.graph().nodes()) {
    if (node->Is("Constant")) continue;
    std::vector<Value*> operands = Dependencies(*node);
    std::ranges::sort(operands, {}, &Value::id);
    operands.erase(std::ranges::unique(operands).begin(), operands.end());
    for (const Value* value : operands) last_steps_[value->id()] = steps_.size();
    for (const Value* value : node->outputs()) last_steps_[value->id()] = steps_.size();
    steps_.push_back(node);
    operands_.push_back(std::move(operands));
  }
}

bool IsComputed(const Value& value) {
  return value.producer() && !value.producer()->Is("Constant");
}

}  // namespace onnxmill::internal
