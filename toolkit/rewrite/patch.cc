#include "toolkit/rewrite/patch.h"

#include <utility>

namespace onnxmill::internal {

Patch::Patch() = default;
Patch::Patch(Patch&&) noexcept = default;
Patch& Patch::operator=(Patch&&) noexcept = default;
Patch::~Patch() = default;

Ref Patch::Plan() {
  Ref ref;
  ref.planned_ = planned_count_++;
  return ref;
}

Ref Patch::MakeConstant(Tensor tensor, std::string_view hint) {
  steps_.push_back({.constant = std::move(tensor), .hint = std::string(hint), .outputs = {Plan()}});
  return steps_.back().outputs[0];
}

std::vector<Ref> Patch::AddWithOutputs(Operation operation, std::vector<Ref> inputs,
                                       const std::vector<bool>& outputs) {
  Step& step = steps_.emplace_back();
  step.operation = std::move(operation);
  step.inputs = std::move(inputs);
  for (const bool present : outputs) step.outputs.push_back(present ? Plan() : Ref());
  return step.outputs;
}

void Patch::Replace(Value* old, Ref replacement) { replacements_.push_back({old, replacement}); }

void Patch::SetInput(const Node& node, int index, Ref operand) {
  rewirings_.push_back({{const_cast<Node*>(&node), index}, operand});
}

}  // namespace onnxmill::internal
