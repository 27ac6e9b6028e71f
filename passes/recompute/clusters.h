#pragma once

#include <string>
#include <vector>

#include "passes/recompute/step.h"

namespace onnxmill::internal {

// The nodes that would recompute one stashed value, as the training runtime's optimizer finds them:
// back from its producer, up to other stashed values, inputs and small tensors.
struct Cluster {
  std::string name;                // The operators, as "Div+Erf+Add+".
  std::vector<const Node*> nodes;  // In running order. The last makes the value.
  const Value* value;
  // If it starts at a Cast that widens, that one's input, which is then kept in the value's place.
  const Value* narrower = nullptr;
};

// In running order. `level` 1 allows products, Softmax and layer norms too. No cluster recomputes
// one of `boundaries`.
std::vector<Cluster> FindClusters(const Step& step, int level,
                                  const absl::flat_hash_set<const Value*>& boundaries,
                                  ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
