#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

struct StepInterface {
  // The first inputs hold a batch. The others are parameters, and buffers for their gradients.
  size_t batch_inputs = 0;
  std::map<std::string, int64_t> sizes;  // By the name of a dimension.
  // The first outputs are the loss and other results of the forward pass.
  size_t results = 1;
};

using NodeSet = absl::flat_hash_set<const Node*>;

// The two passes of a training step. It puts the forward nodes first, and then knows the graph as
// it is.
class Step {
 public:
  Step(Graph& graph, const StepInterface& interface, ShapeAnalysis& shapes);

  Graph& graph() const { return graph_; }
  // What the results need, and the rest. Both are in running order.
  const std::vector<Node*>& forward() const { return forward_; }
  const std::vector<Node*>& backward() const { return backward_; }
  bool IsForward(const Node* node) const { return is_forward_.contains(node); }
  // Counts through the forward nodes and then the backward ones. -1 for a node that was added
  // since.
  int64_t PlaceOf(const Node* node) const;

  // A float of the forward pass that follows from the batch and from a parameter. Masks and
  // positions are none: all layers share them, so keeping them costs little.
  bool IsActivation(const Value* value) const { return activations_.contains(value); }
  // An activation that the backward pass reads, and that so lasts from the one pass to the other.
  bool IsStashed(const Value* value) const { return stashed_.contains(value); }
  // Whether a node of the forward pass makes an activation, and a copy of it would make the same.
  bool CanRecompute(const Node& node) const;

 private:
  Graph& graph_;
  std::vector<Node*> forward_;
  std::vector<Node*> backward_;
  NodeSet is_forward_;
  absl::flat_hash_map<const Node*, int64_t> places_;
  absl::flat_hash_set<const Value*> activations_;
  absl::flat_hash_set<const Value*> stashed_;
};

}  // namespace onnxmill::internal
