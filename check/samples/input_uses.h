#pragma once

#include <cstdint>
#include <map>

#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// What the nodes that read an input demand of it.
struct InputDemands {
  int64_t table_size = 0;  // Of the smallest table that its values index, or 0.
  bool is_convolved = false;
  bool is_divisor = false;
  bool is_added_to_scores = false;  // Before a Softmax.
  std::map<int, int64_t> sizes;     // By axis; a negative one counts from the end.
};

// Follows the input through nodes that only move its values, into subgraphs and functions.
InputDemands TraceInput(const Value& input, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
