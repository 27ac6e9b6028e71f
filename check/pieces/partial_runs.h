#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "check/pieces/cutter.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// The feeds of each of several runs.
using Runs = std::span<const std::vector<NamedTensor>>;

// How many runs of a piece may go on at once, and how much of their results may stay in memory.
size_t RunsAtOnce(const Piece& piece, const OnnxRuntime& runtime);
int64_t MemoryForResults(const OnnxRuntime& runtime);

// Several runs of one model that go through it together, a piece at a time.
class PartialRuns {
 public:
  // The model's outputs go to `output_store`. Without one, they share a file with what crosses the
  // same cut, which suits a caller who soon takes them. All but `feeds` must outlive this.
  PartialRuns(Runs feeds, const RunningOrder& order, Cutter& cutter, OnnxRuntime::Mode mode,
              OnnxRuntime& runtime, SpillStore* output_store);

  // Pieces must come in order. It fails only if no run can go on, whatever its inputs.
  absl::Status Run(const Piece& piece);
  // A run that fails drops out.
  const absl::Status& status(size_t run) const { return runs_[run].status; }
  bool is_any_going() const;
  // The outputs that the run has reached, by name. The caller may remove them.
  using TensorsByName = absl::flat_hash_map<std::string, std::vector<Tensor>>;
  TensorsByName& outputs(size_t run) { return runs_[run].outputs; }

 private:
  struct State {
    std::vector<NamedTensor> FeedsFor(const Model& part) const;

    absl::Status status;
    TensorsByName inputs;
    TensorsByName waiting;  // For a later piece.
    TensorsByName outputs;
  };

  absl::Status RunPart(const Model& part, const Piece& piece);
  void DropSpentValues(const Piece& piece);

  const RunningOrder& order_;
  Cutter& cutter_;
  OnnxRuntime::Mode mode_;
  OnnxRuntime& runtime_;
  SpillStore* output_store_;
  absl::flat_hash_map<std::string, const Value*> model_outputs_;
  std::vector<State> runs_;
};

}  // namespace onnxmill::internal
