#include "toolkit/ir/graph.h"

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

Graph::Graph(Model& model, Node* owner)
    : model_(&model), owner_(owner), exit_(new Node(*this, Operation())) {}

Graph::~Graph() = default;

bool Graph::Encloses(const Graph& other) const {
  return this == &other || (other.owner_ && Encloses(other.owner_->graph()));
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(nodes_.size());
  for (const auto& node : nodes_) nodes.push_back(node.get());
  return nodes;
}

Node* Graph::AddNode(Operation operation, const std::vector<Value*>& inputs, Node* before) {
  const auto next = before && !before->is_exit() ? before->place_ : nodes_.end();
  const auto place = nodes_.emplace(next, new Node(*this, std::move(operation)));
  Node* node = place->get();
  node->place_ = place;
  node->SetInputs(inputs);
  return node;
}

void Graph::MoveNode(Node* node, Node* before) {
  nodes_.splice(before ? before->place_ : nodes_.end(), node->graph_->nodes_, node->place_);
  node->graph_ = this;
}

void Graph::EraseNode(Node* node) {
  node->Disconnect();
  model_->Bury(std::move(*node->place_));
  nodes_.erase(node->place_);
}

Value* Graph::AddFreeValue(std::string name) {
  const auto place = free_values_.emplace(free_values_.end(), new Value(*model_, std::move(name)));
  Value* value = place->get();
  value->graph_ = this;
  value->place_ = place;
  return value;
}

void Graph::EraseFreeValue(Value* value) {
  value->erased_ = true;
  model_->Bury(std::move(*value->place_));
  free_values_.erase(value->place_);
}

Value* Graph::AddInput(std::string name) {
  Value* value = inputs_.emplace_back(AddFreeValue(std::move(name)));
  value->is_input_ = true;
  return value;
}

void Graph::SetInputs(std::vector<Value*> inputs) {
  for (Value* value : inputs_) value->is_input_ = false;
  for (Value* value : inputs) value->is_input_ = true;
  for (Value* value : std::exchange(inputs_, std::move(inputs))) {
    if (value->is_input_) continue;
    value->clear_declaration();
    if (!value->initializer_ && !value->sparse_initializer_) EraseFreeValue(value);
  }
}

std::vector<Value*> Graph::initializers() const {
  std::vector<Value*> values;
  for (const auto& value : free_values_) {
    if (value->initializer_ || value->sparse_initializer_) values.push_back(value.get());
  }
  return values;
}

Value* Graph::AddInitializer(std::string name, StoredTensor tensor) {
  Value* value = AddFreeValue(std::move(name));
  value->initializer_ = std::make_unique<StoredTensor>(std::move(tensor));
  return value;
}

Value* Graph::AddInitializer(std::string name, Tensor tensor) {
  return AddInitializer(std::move(name), StoredTensor{.tensor = std::move(tensor)});
}

Value* Graph::AddInitializer(std::string name, SparseTensor tensor) {
  Value* value = AddFreeValue(std::move(name));
  value->sparse_initializer_ = std::make_unique<SparseTensor>(std::move(tensor));
  return value;
}

void Graph::MoveInitializer(Value* value) {
  free_values_.splice(free_values_.end(), value->graph_->free_values_, value->place_);
  value->graph_ = this;
}

void Graph::EraseInitializer(Value* value) { EraseFreeValue(value); }

void Graph::AddOutput(Value* value, Declaration declaration) {
  exit_->SetInput(exit_->input_count(), value);
  output_declarations_.push_back(std::move(declaration));
}

void Graph::ClearOutputs() {
  exit_->SetInputs({});
  output_declarations_.clear();
}

}  // namespace onnxmill::internal
