#pragma once

#include <cstdint>
#include <vector>

#include "passes/recompute/step.h"

namespace onnxmill::internal {

// A value of the backward pass, and the one of the forward pass that it equals.
struct Copy {
  const Value* copy;
  const Value* original;
};

struct Copies {
  std::vector<Node*> nodes;  // Those that repeat a node of the plan.
  std::vector<Copy> values;
};

// Has the backward pass read copies of the nodes of `plan`, so that their results need not be kept.
//
// Plain copies would save nothing: a runtime merges them with their originals, or runs them early.
// So each kept value reaches them through a gate, which waits for all that the backward pass has
// made so far, and then changes nothing:
//
//   zero = Sum(e < e)                    e has one element of each of those values
//   open = Reshape(kept, Shape(kept) + zero)
//
// No optimizer can tell that the sum is 0, and it is, even for NaN.
Copies AddCopies(const Step& step, const NodeSet& plan, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
