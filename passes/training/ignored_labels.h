#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "passes/training/math_builder.h"

namespace onnxmill::internal {

// As in PyTorch and Hugging Face's data sets.
inline constexpr int64_t kIgnoredLabel = -100;

// The nodes before the logits that treat each token by itself: in a transformer, all from the last
// attention on. A token whose label is ignored need not go through them.
class PerTokenTail {
 public:
  // The first of `results` is the logits, and the others must stay whole. `shapes` must outlive
  // this.
  PerTokenTail(const std::vector<const Value*>& results, ShapeAnalysis& shapes);

  // Whether it has no product, so that picking the tokens would cost more than it saves.
  bool empty() const { return nodes_.empty(); }
  // One that has the shape of the logits, but for its last axis.
  Value* first_input() const { return first_input_; }

  // Adds a copy of the nodes that computes the labelled tokens alone. Returns their logits, [rows,
  // classes], and their labels. One ignored row comes after them, so that no tensor is empty.
  std::pair<Value*, Value*> RebuildForLabelled(Value* labels, MathBuilder& m) const;

 private:
  bool HasTokens(const Value* value) const;
  bool IsPerToken(const Node& node) const;

  ShapeAnalysis& shapes_;
  const Value* logits_;
  Dim tokens_;
  std::vector<const Node*> nodes_;  // In running order.
  Value* first_input_ = nullptr;
};

}  // namespace onnxmill::internal
