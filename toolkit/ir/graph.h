#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "toolkit/ir/attribute.h"
#include "toolkit/ir/slot_list.h"
#include "toolkit/ir/type.h"

// Values, nodes and graphs. Every edit takes constant time, and keeps producers and uses in step.
// What is erased stays readable, marked erased(), until Model::CollectGarbage, so lists of
// pointers survive edits. Names are taken as given: get new ones from Model::FreshName.
namespace onnxmill::internal {

class Graph;
class Model;
class Node;

// One input of one node. A capture is a use by a node of a nested graph, and a graph's output is a
// use by that graph's exit node.
struct Use {
  Node* node;
  int index;
};

// The same in every run.
uint64_t HashName(std::string_view name);

class Value {
 public:
  ~Value();

  const std::string& name() const { return name_; }
  void set_name(std::string name);
  // HashName(name()), without reading the name.
  uint64_t name_hash() const { return name_hash_; }
  // Unique within the model, dense, and never reused: an index for side tables.
  int64_t id() const { return id_; }
  Graph& graph() const;
  bool erased() const;

  // Null for an input or an initializer.
  Node* producer() const { return producer_; }
  int output_index() const { return output_index_; }
  bool is_input() const { return is_input_; }

  // In no meaningful order.
  const std::vector<Use>& uses() const { return uses_; }
  bool is_graph_output() const { return output_uses_ > 0; }
  // The node of the only use, unless that is a graph's output.
  Node* sole_user() const;

  // The tensor of an initializer that no input overrides, else null.
  const Tensor* constant() const {
    return initializer_ && !is_input_ ? &initializer_->tensor : nullptr;
  }
  // Also the default of an input.
  StoredTensor* initializer() const { return initializer_.get(); }
  SparseTensor* sparse_initializer() const { return sparse_initializer_.get(); }

  // For an input its type; for any other value its value_info. May be null.
  Declaration* declaration() const { return declaration_.get(); }
  // An unknown type where there is no declaration.
  Type declared_type() const { return declaration_ ? declaration_->type : Type(); }
  void set_declaration(Declaration declaration);
  void clear_declaration() { declaration_.reset(); }

 private:
  friend class Graph;
  friend class Node;
  Value(Model& model, std::string name);

  // What passes read most comes first, so that it shares a cache line.
  int64_t id_;
  Node* producer_ = nullptr;
  std::unique_ptr<StoredTensor> initializer_;
  std::vector<Use> uses_;
  int output_uses_ = 0;
  bool is_input_ = false;
  bool erased_ = false;
  uint64_t name_hash_;
  int output_index_ = 0;
  int slot_ = 0;            // Only without a producer.
  Graph* graph_ = nullptr;  // Only without a producer.
  std::unique_ptr<Declaration> declaration_;
  std::unique_ptr<SparseTensor> sparse_initializer_;
  std::string name_;
};

// What a node does, apart from what it is connected to.
struct Operation {
  std::string type;
  std::vector<Attribute> attributes;
  std::string domain;
  std::string overload;

  void SetAttribute(Attribute attribute);
  void RemoveAttribute(std::string_view name);
};

inline constexpr char kMicrosoftDomain[] = "com.microsoft";
inline bool IsStandardDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

class Node {
 public:
  ~Node();

  const std::string& name() const { return name_; }
  void set_name(std::string name);
  // Unique among the nodes of the model, dense, and never reused: an index for side tables.
  int64_t id() const { return id_; }
  Graph& graph() const { return *graph_; }
  bool erased() const { return erased_; }
  // The node whose inputs are its graph's outputs. It is not among the graph's nodes.
  bool is_exit() const { return slot_ == SlotList<Node>::kEnd; }
  Metadata& metadata() { return metadata_; }
  const Metadata& metadata() const { return metadata_; }
  // The names of nodes and weights that were rewritten into this node, by which users may still
  // select it. They are not saved.
  std::vector<std::string> former_names;

  Operation& operation() { return operation_; }
  const Operation& operation() const { return operation_; }
  const std::string& op_type() const { return operation_.type; }
  const std::string& domain() const { return operation_.domain; }
  bool is_standard() const { return IsStandardDomain(operation_.domain); }
  bool Is(std::string_view type) const { return operation_.type == type && is_standard(); }
  bool Is(std::string_view type, std::string_view domain) const;
  bool IsAnyOf(std::initializer_list<std::string_view> types) const;

  // An omitted input or output is null, as is one past the end.
  const std::vector<Value*>& inputs() const { return inputs_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  Value* input(int index) const { return index < input_count() ? inputs_[index] : nullptr; }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  Value* output(int index = 0) const {
    return index < output_count() ? outputs_[index].get() : nullptr;
  }
  // Those that are not omitted.
  std::vector<Value*> outputs() const;

  // Lengthens the list of inputs if need be.
  void SetInput(int index, Value* value);
  void SetInputs(const std::vector<Value*>& values);
  // An empty name adds an omitted output.
  Value* AddOutput(std::string name);
  // Drops the outputs from `count` on, which must be unused.
  void TruncateOutputs(int count);

  // The typed getters treat an attribute of another kind, or a reference, as absent.
  const std::vector<Attribute>& attributes() const { return operation_.attributes; }
  const Attribute* FindAttribute(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t otherwise) const;
  float Float(std::string_view name, float otherwise) const;
  std::string_view String(std::string_view name, std::string_view otherwise) const;
  const std::vector<int64_t>* Ints(std::string_view name) const;
  const Tensor* TensorAttribute(std::string_view name) const;
  Graph* Subgraph(std::string_view name) const;
  void SetAttribute(Attribute attribute) { operation_.SetAttribute(std::move(attribute)); }
  void RemoveAttribute(std::string_view name) { operation_.RemoveAttribute(name); }

  const std::vector<std::unique_ptr<Graph>>& subgraphs() const { return subgraphs_; }
  // Adds an empty graph, which an attribute should then name by its index.
  Graph& AddSubgraph();

 private:
  friend class Graph;
  friend void Prefetch(std::span<Node* const> upcoming);
  Node(Graph& graph, Operation operation);
  void Disconnect();

  // What passes read most comes first, so that it takes few cache lines.
  Graph* graph_;
  int64_t id_;
  int slot_ = SlotList<Node>::kEnd;
  bool erased_ = false;
  std::vector<std::unique_ptr<Graph>> subgraphs_;
  Operation operation_;
  std::vector<Value*> inputs_;
  std::vector<std::unique_ptr<Value>> outputs_;
  std::vector<int> use_positions_;  // Where each input lists this use.
  std::string name_;
  Metadata metadata_;
};

// For messages: "MatMul node 'name'", or by its first output where it has no name.
std::string Describe(const Node& node);
// Its name, or else that of its first output.
const std::string& LabelOf(const Node& node);

// Between passes the nodes are in an order in which they can run. Within one they need not be.
class Graph {
 public:
  Graph(Model& model, Node* owner);
  ~Graph();

  Model& model() const { return *model_; }
  // The node that holds this graph. Null for the main graph and for a function's body.
  Node* owner() const { return owner_; }
  // Whether `other` is this graph or nested in it, and so can see its values.
  bool Encloses(const Graph& other) const;

  std::string name;
  Metadata metadata;
  // value_info that repeats an input's type or names no value of this graph.
  std::vector<std::pair<std::string, Declaration>> stray_declarations;

  // A copy of the list, so the caller may edit as it goes. It takes linear time, but reads no node.
  std::vector<Node*> nodes() const { return nodes_.Elements(); }
  int64_t node_count() const { return nodes_.size(); }
  // Whether any of its nodes holds a graph.
  bool has_subgraphs() const { return subgraph_count_ > 0; }
  // A null `before` stands for the end. The node has no name and no outputs yet.
  Node* AddNode(Operation operation, const std::vector<Value*>& inputs, Node* before = nullptr);
  // Moves a node of any graph of the model here.
  void MoveNode(Node* node, Node* before);
  // Its outputs must be unused, or their users about to be erased too.
  void EraseNode(Node* node);

  const std::vector<Value*>& inputs() const { return inputs_; }
  Value* AddInput(std::string name);
  // Makes exactly these the inputs, in linear time. Each must be a value of this graph without a
  // producer. One that is left out becomes a constant if it has a default, and must be unused if
  // it has not.
  void SetInputs(std::vector<Value*> inputs);

  // A copy of the list, in linear time. It includes sparse ones and the defaults of inputs.
  std::vector<Value*> initializers() const;
  Value* AddInitializer(std::string name, StoredTensor tensor);
  Value* AddInitializer(std::string name, Tensor tensor);
  Value* AddInitializer(std::string name, SparseTensor tensor);
  // Moves an initializer of any graph of the model here. It must not be an input.
  void MoveInitializer(Value* value);
  // It must be unused, and not an input.
  void EraseInitializer(Value* value);

  Node& exit() const { return *exit_; }
  const std::vector<Value*>& outputs() const { return exit_->inputs(); }
  Declaration& output_declaration(int index) { return output_declarations_[index]; }
  const Declaration& output_declaration(int index) const { return output_declarations_[index]; }
  void AddOutput(Value* value, Declaration declaration);
  void ClearOutputs();

 private:
  friend class Node;
  Node* Attach(std::unique_ptr<Node> node, const Node* before);
  std::unique_ptr<Node> Detach(const Node& node);
  Value* AddFreeValue(std::string name);
  void EraseFreeValue(Value* value);

  Model* model_;
  Node* owner_;
  SlotList<Value> free_values_;  // Inputs and initializers.
  std::vector<Value*> inputs_;
  SlotList<Node> nodes_;
  int64_t subgraph_count_ = 0;
  std::unique_ptr<Node> exit_;
  std::vector<Declaration> output_declarations_;
};

}  // namespace onnxmill::internal
