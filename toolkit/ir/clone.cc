#include "toolkit/ir/clone.h"

#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

Value* Cloner::Lookup(Value* original) const {
  const auto found = copies_.find(original);
  return found == copies_.end() ? original : found->second;
}

std::string Cloner::NameFor(const std::string& name, const Graph& into) const {
  return naming_ == Naming::kKeep || name.empty() ? name : into.model().FreshName(name);
}

Value* Cloner::Register(const Value& original, Value* copy) {
  if (original.declaration()) copy->set_declaration(*original.declaration());
  Map(&original, copy);
  return copy;
}

Value* Cloner::CopyInitializer(const Value& initializer, Graph& into) {
  std::string name = NameFor(initializer.name(), into);
  return Register(initializer,
                  initializer.initializer()
                      ? into.AddInitializer(std::move(name), *initializer.initializer())
                      : into.AddInitializer(std::move(name), *initializer.sparse_initializer()));
}

void Cloner::CopyOperands(const Node& node, Node& copy) {
  for (int i = 0; i < node.input_count(); ++i) copy.SetInput(i, Lookup(node.input(i)));
  for (const auto& subgraph : node.subgraphs()) CopyGraph(*subgraph, copy.AddSubgraph());
}

Node* Cloner::CopyNode(const Node& node, Graph& into, Node* before) {
  Node* copy = into.AddNode(node.operation(), {}, before);
  copy->set_name(NameFor(node.name(), into));
  copy->metadata() = node.metadata();
  copy->former_names = node.former_names;
  CopyOperands(node, *copy);
  for (int i = 0; i < node.output_count(); ++i) {
    const Value* output = node.output(i);
    Value* twin = copy->AddOutput(output ? NameFor(output->name(), into) : "");
    if (output) Register(*output, twin);
  }
  return copy;
}

void Cloner::CopyGraph(const Graph& graph, Graph& into) {
  into.name = graph.name;
  into.metadata = graph.metadata;
  if (naming_ == Naming::kKeep) into.stray_declarations = graph.stray_declarations;
  for (const Value* initializer : graph.initializers()) CopyInitializer(*initializer, into);
  std::vector<Value*> inputs;
  for (Value* input : graph.inputs()) {
    const bool has_default = input->initializer() || input->sparse_initializer();
    inputs.push_back(has_default ? Lookup(input)
                                 : Register(*input, into.AddInput(NameFor(input->name(), into))));
  }
  into.SetInputs(std::move(inputs));
  for (const Node* node : graph.nodes()) CopyNode(*node, into, nullptr);
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    into.AddOutput(Lookup(graph.outputs()[i]), graph.output_declaration(i));
  }
  into.exit().operation() = graph.exit().operation();
  CopyOperands(graph.exit(), into.exit());
  if (naming_ == Naming::kKeep || !IsForeign(into)) return;
  for (Value* value : DefinedValues(graph)) {
    if (HasFixedName(*Lookup(value))) Lookup(value)->set_name(value->name());
  }
}

std::unique_ptr<Model> Clone(const Model& model) {
  auto copy = std::make_unique<Model>();
  copy->ir_version = model.ir_version;
  copy->opsets = model.opsets;
  copy->producer_name = model.producer_name;
  copy->producer_version = model.producer_version;
  copy->metadata = model.metadata;
  copy->has_training_info = model.has_training_info;
  Cloner cloner(Cloner::Naming::kKeep);
  cloner.CopyGraph(model.graph(), copy->graph());
  for (const Function& function : model.functions) {
    Function& twin = copy->AddFunction();
    twin.name = function.name;
    twin.domain = function.domain;
    twin.overload = function.overload;
    twin.opsets = function.opsets;
    twin.required_attributes = function.required_attributes;
    cloner.CopyGraph(*function.defaults_holder, *twin.defaults_holder);
    cloner.CopyGraph(*function.body, *twin.body);
  }
  return copy;
}

}  // namespace onnxmill::internal
