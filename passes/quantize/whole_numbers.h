#pragma once

#include "absl/container/flat_hash_set.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// The float values of a graph that hold whole numbers in every run, as CumSum(Cast(mask)) does.
// They need a grid with those on it: a position of 2.9999 would be cast to 2, and not equal 3.
absl::flat_hash_set<const Value*> FindWholeNumbers(const Graph& graph, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
