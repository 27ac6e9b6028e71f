#pragma once

#include <vector>

#include "toolkit/rewrite/pattern.h"

// Nodes that work the same on transposed tensors, if their axes and constants follow.
namespace onnxmill::internal {

class Relayout {
 public:
  // Axis i of each new tensor is axis permutation[i] of the old.
  Relayout(Dims permutation, MatchContext& context);

  const Dims& permutation() const { return permutation_; }
  const Dims& inverse() const { return inverse_; }

  bool Suits(const Node& node) const;
  // The following are for a node that it suits.

  // Whether the node needs this input transposed, and leaves that to the caller.
  bool IsTensor(const Node& node, int input) const;
  // False for a reduction that drops the axes that moved. Its result is then what it was.
  static bool TransposesResults(const Node& node);
  // `inputs` are the node's own, with the tensors among them transposed.
  std::vector<Ref> Rebuild(const Node& node, std::vector<Ref> inputs, Patch& patch) const;

 private:
  int rank() const { return static_cast<int>(permutation_.size()); }
  bool IsSingleNumber(const Value* value) const;
  bool SuitsOperands(const Node& node) const;
  bool SuitsAxes(const Node& node) const;
  Dims Moved(Dims axes) const;

  Dims permutation_;
  Dims inverse_;
  MatchContext& context_;
};

}  // namespace onnxmill::internal
