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

// Cuts steps into pieces, each as long as fits the memory. A piece takes more only where it is a
// single step, or where a sequence or a value of unknown type spans it.
class Planner {
 public:
  // The time that ONNX Runtime takes to load a graph grows with the square of its nodes.
  static constexpr size_t kMostSteps = 1 << 16;

  // Where each run has one thread, a piece that filled the memory would leave the other threads
  // idle. The number is fixed, so that the cuts don't depend on the threads.
  static constexpr int64_t kRunsSideBySide = 4;

  // `order` must outlive this. A piece leaves room for `runs` at once, or for as many as take half
  // of the memory.
  Planner(const RunningOrder& order, MemoryEstimate estimate, int64_t memory, int64_t runs = 1,
          size_t most_steps = kMostSteps);

  // At least one piece.
  std::vector<Piece> PlanAll() const { return Plan(0, can_cut_.size()); }
  // From a place where a piece ended, up to the first from `end` on where one can.
  std::vector<Piece> Plan(size_t begin, size_t end) const;

 private:
  const RunningOrder& order_;
  MemoryEstimate estimate_;
  int64_t memory_;
  int64_t runs_;
  size_t most_steps_;
  std::vector<bool> can_cut_;  // Before each step.
};

// For the user: the piece that exceeds `memory` the most, and why. Empty if all fit.
std::string DescribeExcess(const RunningOrder& order, const std::vector<Piece>& pieces,
                           int64_t memory);

}  // namespace onnxmill::internal
