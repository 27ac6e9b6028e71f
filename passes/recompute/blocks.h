#pragma once

#include <vector>

#include "passes/recompute/step.h"

namespace onnxmill::internal {

// A run of the forward pass that hands one activation, its boundary, to the next.
struct Block {
  std::vector<const Node*> nodes;  // Those that can be recomputed, but for the boundary's producer.
  const Value* boundary;
};

// Cuts the forward pass where a single activation carries all that comes later, just before a layer
// with a product. In a transformer that is before each attention and each feed-forward part, with
// the norm on either side; in a residual network before each unit. Blocks that keep little are then
// joined, so that a plain chain of n layers has about the root of n blocks.
//
// What follows the last boundary is no block, since its backward pass starts at once. `sized` must
// know numbers for the sizes.
std::vector<Block> FindBlocks(const Step& step, ShapeAnalysis& sized);

}  // namespace onnxmill::internal
