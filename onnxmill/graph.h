// Graph, Node and Value are handles, as cheap as pointers. They last until their model is
// optimized, converted or destroyed; in a pass, until that returns.

#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "onnxmill/tensor.h"

namespace onnxmill {

namespace internal {
class Dim;
struct Edits;
class Graph;
class Node;
class Value;
}  // namespace internal

class Node;

using AttributeValue = std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>,
                                    std::vector<float>, std::vector<std::string>>;
using Attributes = std::map<std::string, AttributeValue>;

// A size, or the name of a dynamic one.
using Dimension = std::variant<int64_t, std::string>;

// The size of an axis, which may depend on the inputs, as "batch*sequence" does.
class Size {
 public:
  Size(int64_t constant = 0);  // NOLINT(google-explicit-constructor)

  std::optional<int64_t> constant() const;
  std::string ToString() const;

  // True means equal in every run, and false only that this is not proven. Two inputs may call a
  // dimension "batch" and still be given different sizes.
  friend bool operator==(const Size& a, const Size& b);
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);

 private:
  friend struct internal::Access;
  std::shared_ptr<const internal::Dim> inner_;
};

// The default one stands for an omitted input, converts to false, and has no name, producer, user
// or weight.
class Value {
 public:
  Value() = default;
  explicit operator bool() const { return inner_ != nullptr; }
  bool operator==(const Value&) const = default;

  std::string name() const;
  // Nothing for an input or a weight.
  std::optional<Node> producer() const;
  // Once for each use, in any subgraph.
  std::vector<Node> users() const;
  bool is_output() const;
  // Nothing for the default of an input, which a run may override.
  std::optional<Tensor> weight() const;

 private:
  friend struct internal::Access;
  internal::Value* inner_ = nullptr;
};

class Node {
 public:
  bool operator==(const Node&) const = default;

  std::string name() const;
  // "Add", or outside the standard domain "com.microsoft.Attention". Operators are spelled so
  // throughout the library.
  std::string op() const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  // An omitted value past the end.
  Value input(int index) const;
  Value output(int index = 0) const;
  // Nothing if it is absent, or of a kind that AttributeValue lacks.
  std::optional<AttributeValue> attribute(std::string_view name) const;
  // All but those of such kinds.
  Attributes attributes() const;
  // Whether an edit has taken it out of the graph since it was listed.
  bool is_removed() const;

 private:
  friend struct internal::Access;
  explicit Node(internal::Node* inner) : inner_(inner) {}
  internal::Node* inner_;
};

// Edits return no status. One that can't be made changes nothing, and fails the next job on the
// model, or the pass that made it. So does what edits add up to, such as a name given twice.
class Graph {
 public:
  // Each is a copy of the list. Nodes come in running order, followed by those added since a job.
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  std::vector<Value> weights() const;
  std::vector<Node> nodes() const;
  // The graph in an attribute of a node of this graph, such as an If's "then_branch".
  std::optional<Graph> Subgraph(Node node, std::string_view attribute) const;
  // All of those, by their attributes.
  std::map<std::string, Graph> Subgraphs(Node node) const;

  // What is proven of a value, as the graph is now. It is kUndefined, or nothing, if even the type
  // or the rank is not known.
  DataType TypeOf(Value value) const;
  std::optional<std::vector<Size>> SizesOf(Value value) const;
  int64_t opset() const;
  // As --target names it. Outside a pass it is "onnx".
  std::string target() const;
  // Whether the target has this standard operator at the model's opset.
  bool TargetHas(std::string_view op) const;
  // In a pass, adds a line to the job's summary.
  void Note(std::string text);

  Value AddInput(std::string name, DataType type, const std::vector<Dimension>& shape);
  Value AddWeight(std::string name, const Tensor& tensor);
  // A domain that the model lacks is imported at version 1.
  Node AddNode(std::string_view op, const std::vector<Value>& inputs,
               const Attributes& attributes = {}, int outputs = 1);
  // The same, for the usual node with one output.
  Value Add(std::string_view op, const std::vector<Value>& inputs,
            const Attributes& attributes = {});
  Graph AddSubgraph(Node node, std::string attribute);
  void AddOutput(std::string name, Value value, DataType type, const std::vector<Dimension>& shape);

  void SetInput(Node node, int index, Value value);
  // Gives a weight other contents of the same type and shape, or turns an input of the main graph
  // that the tensor suits into a weight. The latter takes time in proportion to the number of
  // inputs. Returns the weight.
  Value SetWeight(Value value, const Tensor& tensor);
  // Moves every use but those by the replacement's own node, and removes what that leaves unused.
  // Outputs keep their names.
  void Replace(Value old, Value replacement);
  void SetAttribute(Node node, const std::string& name, const AttributeValue& value);
  void RemoveAttribute(Node node, std::string_view name);
  // The name must be new to the model. An input or an output may be renamed too.
  void Rename(Value value, std::string name);
  void Rename(Node node, std::string name);
  // Nothing may use the node's results. What only it used goes with it.
  void Remove(Node node);
  // Takes a value off the outputs of this graph, and removes what that leaves unused. It takes time
  // in proportion to the number of outputs.
  void RemoveOutput(Value value);
  // Takes away an input of this graph that nothing uses.
  void RemoveInput(Value value);

 private:
  friend struct internal::Access;
  Graph(internal::Graph* inner, internal::Edits* edits) : inner_(inner), edits_(edits) {}

  internal::Graph* inner_;
  internal::Edits* edits_;
};

}  // namespace onnxmill
