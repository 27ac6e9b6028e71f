#include "toolkit/ir/graph.h"

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

Graph::Graph(Model& model, Node* owner)
    : model_(&model), owner_(owner), exit_(new Node(*this, Operation())) {}

Graph::~Graph() = default;

bool Graph::Encloses(const Graph& other) const {
  return this == &other || (other.owner_ && Encloses(other.owner_->graph()));
}

Node* Graph::Attach(std::unique_ptr<Node> node, const Node* before) {
  Node* attached = node.get();
  attached->graph_ = this;
  attached->slot_ = nodes_.Insert(std::move(node), (before ? *before : *exit_).slot_);
  subgraph_count_ += std::ssize(attached->subgraphs_);
  return attached;
}

std::unique_ptr<Node> Graph::Detach(const Node& node) {
  subgraph_count_ -= std::ssize(node.subgraphs_);
  return nodes_.Remove(node.slot_);
}

Node* Graph::AddNode(Operation operation, const std::vector<Value*>& inputs, Node* before) {
  Node* node = Attach(std::unique_ptr<Node>(new Node(*this, std::move(operation))), before);
  node->SetInputs(inputs);
  return node;
}

void Graph::MoveNode(Node* node, Node* before) {
  if (node != before) Attach(node->graph_->Detach(*node), before);
}

void Graph::EraseNode(Node* node) {
  node->Disconnect();
  model_->KeepErased(Detach(*node));
}

Value* Graph::AddFreeValue(std::string name) {
  std::unique_ptr<Value> owned(new Value(*model_, std::move(name)));
  Value* value = owned.get();
  value->graph_ = this;
  value->slot_ = free_values_.Insert(std::move(owned));
  return value;
}

void Graph::EraseFreeValue(Value* value) {
  value->erased_ = true;
  model_->KeepErased(free_values_.Remove(value->slot_));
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
  std::vector<Value*> values = free_values_.Elements();
  std::erase_if(values,
                [](const Value* it) { return !it->initializer_ && !it->sparse_initializer_; });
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
  value->slot_ = free_values_.Insert(value->graph_->free_values_.Remove(value->slot_));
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
