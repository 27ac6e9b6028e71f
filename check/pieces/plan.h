#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "check/pieces/memory_estimate.h"
#include "check/pieces/running_order.h"

namespace onnxmill::internal {

// Consecutive steps that are open in ONNX Runtime together.
struct Piece {
  int64_t bytes() const { return session_bytes + run_bytes; }

  size_t begin = 0;
  size_t end = 0;
  int64_t session_bytes = 0;  // Weights and nodes.
  int64_t run_bytes = 0;      // For each run that goes on at once.
};

// Cuts the steps into pieces, each as long as fits `memory`. There is at least one. A piece takes
// more only where it is a single step, or where a sequence or a value of unknown type spans it.
std::vector<Piece> PlanPieces(const RunningOrder& order, const MemoryEstimate& estimate,
                              int64_t memory);

// For the user: the piece that exceeds `memory` the most, and why. Empty if all fit.
std::string DescribeExcess(const RunningOrder& order, const std::vector<Piece>& pieces,
                           int64_t memory);

}  // namespace onnxmill::internal
