#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "toolkit/ir/graph.h"

namespace onnxmill::internal {

// Before this IR version, every initializer had to be listed among the inputs.
inline constexpr int64_t kPlainInitializers = 4;

struct Opset {
  std::string domain;
  int64_t version = 0;
  std::string unmodelled;
};

// The version at which `opsets` imports `domain`, or 0.
int64_t OpsetVersion(const std::vector<Opset>& opsets, std::string_view domain);

// Initializers in the body, which ONNX does not allow, are saved as Constant nodes.
struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<Opset> opsets;
  std::vector<std::string> required_attributes;
  // A node outside any graph's list, whose attributes are the function's default values.
  Node& defaults() const { return defaults_holder->exit(); }
  std::unique_ptr<Graph> defaults_holder;
  // Its `metadata` is the function's.
  std::unique_ptr<Graph> body;
};

// Graphs point to their model, so it stays where it is: pass it by reference or unique_ptr.
class Model {
 public:
  Model();
  ~Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Graph& graph() const { return *graph_; }

  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::string producer_name;
  std::string producer_version;
  Metadata metadata;
  // Training graphs lie in metadata.unmodelled and name this model's values, so no pass may run.
  bool has_training_info = false;
  std::vector<Function> functions;

  // The version of a domain, by default the standard one; 0 if it is not imported.
  int64_t opset(std::string_view domain = "") const { return OpsetVersion(opsets, domain); }
  void SetOpset(std::string_view domain, int64_t version);
  // Adds a function with an empty body.
  Function& AddFunction();

  // `hint`, or that with a number, as no value or node of this model has ever been named.
  std::string FreshName(std::string_view hint);
  // One more than the highest Value::id, and than the highest Node::id.
  int64_t value_id_limit() const { return next_value_id_; }
  int64_t node_id_limit() const { return next_node_id_; }
  // Frees what was erased.
  void CollectGarbage();

 private:
  friend class Graph;
  friend class Node;
  friend class Value;
  struct Names;

  int64_t NextValueId() { return next_value_id_++; }
  int64_t NextNodeId() { return next_node_id_++; }
  void ReserveName(uint64_t hash);
  void KeepErased(std::unique_ptr<Node> node) { erased_nodes_.push_back(std::move(node)); }
  void KeepErased(std::unique_ptr<Value> value) { erased_values_.push_back(std::move(value)); }

  int64_t next_value_id_ = 0;
  int64_t next_node_id_ = 0;
  std::unique_ptr<Names> names_;  // Built by the first FreshName.
  std::unique_ptr<Graph> graph_;
  std::vector<std::unique_ptr<Node>> erased_nodes_;
  std::vector<std::unique_ptr<Value>> erased_values_;
};

}  // namespace onnxmill::internal
