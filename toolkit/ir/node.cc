#include <algorithm>

#include "absl/strings/str_cat.h"
#include "toolkit/ir/graph.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {
namespace {

const Attribute* FindOfKind(const Node& node, std::string_view name, Attribute::Kind kind) {
  const Attribute* found = node.FindAttribute(name);
  return found && found->kind == kind && found->reference.empty() ? found : nullptr;
}

}  // namespace

Node::Node(Graph& graph, Operation operation)
    : graph_(&graph), id_(graph.model().NextNodeId()), operation_(std::move(operation)) {}

Node::~Node() = default;

void Node::set_name(std::string name) {
  name_ = std::move(name);
  graph_->model().ReserveName(HashName(name_));
}

bool Node::Is(std::string_view type, std::string_view domain) const {
  return IsStandardDomain(domain) ? Is(type) : op_type() == type && operation_.domain == domain;
}

bool Node::IsAnyOf(std::initializer_list<std::string_view> types) const {
  return is_standard() && std::ranges::find(types, op_type()) != types.end();
}

std::vector<Value*> Node::outputs() const {
  std::vector<Value*> values;
  for (const auto& output : outputs_) {
    if (output) values.push_back(output.get());
  }
  return values;
}

void Node::SetInput(int index, Value* value) {
  if (index >= input_count()) {
    inputs_.resize(index + 1);
    use_positions_.resize(index + 1);
  }
  if (Value* old = std::exchange(inputs_[index], value)) {
    const Use last = old->uses_.back();
    old->uses_[use_positions_[index]] = last;
    last.node->use_positions_[last.index] = use_positions_[index];
    old->uses_.pop_back();
    old->output_uses_ -= is_exit();
  }
  if (value) {
    use_positions_[index] = static_cast<int>(value->uses_.size());
    value->uses_.push_back({this, index});
    value->output_uses_ += is_exit();
  }
}

void Node::SetInputs(const std::vector<Value*>& values) {
  const int count = static_cast<int>(values.size());
  for (int i = count; i < input_count(); ++i) SetInput(i, nullptr);
  inputs_.resize(count);
  use_positions_.resize(count);
  for (int i = 0; i < count; ++i) SetInput(i, values[i]);
}

Value* Node::AddOutput(std::string name) {
  std::unique_ptr<Value>& output = outputs_.emplace_back();
  if (name.empty()) return nullptr;
  output.reset(new Value(graph_->model(), std::move(name)));
  output->producer_ = this;
  output->output_index_ = output_count() - 1;
  return output.get();
}

void Node::TruncateOutputs(int count) {
  for (; output_count() > count; outputs_.pop_back()) {
    if (!outputs_.back()) continue;
    outputs_.back()->erased_ = true;
    graph_->model().KeepErased(std::move(outputs_.back()));
  }
}

const Attribute* Node::FindAttribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes(), name, &Attribute::name);
  return found == attributes().end() ? nullptr : &*found;
}

int64_t Node::Int(std::string_view name, int64_t otherwise) const {
  const Attribute* found = FindOfKind(*this, name, Attribute::Kind::kInt);
  return found ? found->ints[0] : otherwise;
}

float Node::Float(std::string_view name, float otherwise) const {
  const Attribute* found = FindOfKind(*this, name, Attribute::Kind::kFloat);
  return found ? found->floats[0] : otherwise;
}

std::string_view Node::String(std::string_view name, std::string_view otherwise) const {
  const Attribute* found = FindOfKind(*this, name, Attribute::Kind::kString);
  return found ? found->strings[0] : otherwise;
}

const std::vector<int64_t>* Node::Ints(std::string_view name) const {
  const Attribute* found = FindOfKind(*this, name, Attribute::Kind::kInts);
  return found ? &found->ints : nullptr;
}

const Tensor* Node::TensorAttribute(std::string_view name) const {
  const Attribute* found = FindOfKind(*this, name, Attribute::Kind::kTensor);
  return found ? &found->tensors[0].tensor : nullptr;
}

Graph* Node::Subgraph(std::string_view name) const {
  const Attribute* found = FindOfKind(*this, name, Attribute::Kind::kGraph);
  return found ? subgraphs_[found->ints[0]].get() : nullptr;
}

void Operation::SetAttribute(Attribute attribute) {
  const auto found = std::ranges::find(attributes, attribute.name, &Attribute::name);
  (found == attributes.end() ? attributes.emplace_back() : *found) = std::move(attribute);
}

void Operation::RemoveAttribute(std::string_view name) {
  std::erase_if(attributes, [&](const Attribute& it) { return it.name == name; });
}

Graph& Node::AddSubgraph() {
  if (!is_exit()) ++graph_->subgraph_count_;
  return *subgraphs_.emplace_back(std::make_unique<Graph>(graph_->model(), this));
}

void Node::Disconnect() {
  erased_ = true;
  SetInputs({});
  for (const auto& subgraph : subgraphs_) {
    for (Node* node : subgraph->nodes()) node->Disconnect();
    subgraph->exit_->Disconnect();
  }
}

std::string Describe(const Node& node) {
  if (node.is_exit()) return absl::StrCat("the outputs of graph '", node.graph().name, "'");
  if (!node.name().empty()) return absl::StrCat(node.op_type(), " node '", node.name(), "'");
  const std::vector<Value*> outputs = node.outputs();
  if (outputs.empty()) return absl::StrCat("a ", node.op_type(), " node");
  return absl::StrCat(node.op_type(), " node with output '", outputs[0]->name(), "'");
}

const std::string& LabelOf(const Node& node) {
  const std::vector<Value*> outputs = node.outputs();
  return node.name().empty() && !outputs.empty() ? outputs[0]->name() : node.name();
}

}  // namespace onnxmill::internal
