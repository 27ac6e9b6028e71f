#include "toolkit/ir/builder.h"

#include "absl/strings/str_cat.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

GraphBuilder::GraphBuilder(Graph& graph, Node* before, std::string prefix, ConstantPool* pool)
    : graph_(graph), before_(before), prefix_(std::move(prefix)), pool_(pool) {}

Node* GraphBuilder::Insert(Operation operation, std::vector<Value*> inputs) {
  Model& model = graph_.model();
  if (!IsStandardDomain(operation.domain) && model.opset(operation.domain) == 0)
    model.SetOpset(operation.domain, 1);
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  return graph_.AddNode(std::move(operation), inputs, before_);
}

Node* GraphBuilder::AddNode(Operation operation, std::vector<Value*> inputs,
                            const std::vector<bool>& outputs) {
  Model& model = graph_.model();
  Node* node = Insert(std::move(operation), std::move(inputs));
  node->set_name(model.FreshName(prefix_ + node->op_type()));
  for (const bool present : outputs)
    node->AddOutput(present ? model.FreshName(node->name() + "_output") : "");
  return node;
}

std::vector<Value*> GraphBuilder::AddWithOutputs(Operation operation, std::vector<Value*> inputs,
                                                 const std::vector<bool>& outputs) {
  const Node* node = AddNode(std::move(operation), std::move(inputs), outputs);
  std::vector<Value*> values(outputs.size());
  for (int i = 0; i < node->output_count(); ++i) values[i] = node->output(i);
  return values;
}

Value* GraphBuilder::AddNamed(std::string_view name, Operation operation,
                              std::vector<Value*> inputs) {
  Model& model = graph_.model();
  Node* node = Insert(std::move(operation), std::move(inputs));
  Value* output = node->AddOutput(model.FreshName(name));
  node->set_name(model.FreshName(absl::StrCat(name, "/", node->op_type())));
  return output;
}

Value* GraphBuilder::MakeConstant(Tensor tensor, std::string_view hint) {
  Value* unshared = nullptr;
  Value*& value = pool_ ? (*pool_)[{&graph_, tensor}] : unshared;
  if (!value || value->erased()) {
    value = graph_.AddInitializer(graph_.model().FreshName(hint.empty() ? "constant" : hint),
                                  std::move(tensor));
  }
  return value;
}

}  // namespace onnxmill::internal
