#pragma once

#include <vector>

#include "check/diff/matching.h"

namespace onnxmill::internal {

// Neighbouring nodes that one model has in place of the other's. Either list may be empty.
struct Region {
  std::vector<const Node*> a;
  std::vector<const Node*> b;
  // Whether it is one node that both have, but that reads other values.
  bool is_rewired = false;
};

// In the order of A's nodes, and then of B's.
std::vector<Region> FindRegions(const Model& a, const Model& b, const Matching& matching);

}  // namespace onnxmill::internal
