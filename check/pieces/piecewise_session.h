#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/pieces/partial_runs.h"
#include "io/file_system.h"
#include "io/temporary_folder.h"
#include "runtime/onnx_runtime.h"
#include "runtime/spill_store.h"

namespace onnxmill::internal {

// Runs a model within --run-memory. One that fits stays open as a whole. Any other is cut, in
// running order, into pieces that are opened one at a time:
//
//   x -> [layers 0-7] -> h7 -> [layers 8-15] -> h15 -> [head] -> logits
//
// What crosses a cut, and the model's outputs, go to temporary files once they are large. The cuts
// follow from the sizes of a run's inputs, and from nothing else.
class PiecewiseSession {
 public:
  // Fails as OnnxRuntime::Open does, but in kRepeatable mode a piece may fail only when it runs.
  // `model` must outlive the session, unchanged.
  static absl::StatusOr<std::unique_ptr<PiecewiseSession>> Open(const Model& model,
                                                                OnnxRuntime::Mode mode,
                                                                OnnxRuntime& runtime);

  // These are as in RuntimeSession.
  absl::StatusOr<Outputs> RunAny(const std::vector<NamedTensor>& inputs);
  // As many go on at once as fit the memory.
  std::vector<absl::StatusOr<Outputs>> RunEach(Runs inputs);
  bool is_lost() const { return !loss_.ok() || (whole_ && whole_->is_lost()); }

  // What the activations of a run on such inputs take at the node that exceeds --run-memory the
  // most with them; 0 if all fit.
  int64_t ExcessiveActivations(DimsByInput sizes);

  // Over the runs so far.
  size_t most_pieces() const { return most_pieces_; }
  const std::string& excess() const { return excess_; }  // See DescribeExcess.

 private:
  PiecewiseSession(const Model& model, OnnxRuntime::Mode mode, OnnxRuntime& runtime);
  const Model& model() const { return order_->model(); }
  int64_t memory() const { return runtime_.options().run_memory; }

  std::vector<Piece> PlanFor(DimsByInput sizes);
  absl::Status PrepareToCut();
  absl::Status RunWhole(const Piece& piece, Runs runs,
                        std::vector<absl::StatusOr<Outputs>>& results);
  absl::Status RunPieces(const std::vector<Piece>& pieces, Runs runs,
                         std::vector<absl::StatusOr<Outputs>>& results);

  OnnxRuntime::Mode mode_;
  OnnxRuntime& runtime_;
  // Once it is cut: a copy of the model whose weights all lie in files, and the folder of those
  // that had to be written. Each piece is staged for each run, which then writes nothing.
  std::unique_ptr<TemporaryFolder> weights_folder_;
  std::unique_ptr<Model> stored_;
  std::optional<RunningOrder> order_;
  std::optional<Cutter> cutter_;
  std::unique_ptr<RuntimeSession> whole_;  // Null while it runs in pieces.
  DimsByInput planned_sizes_;
  std::vector<Piece> plan_;
  size_t most_pieces_ = 1;
  std::string excess_;
  absl::Status loss_;
};

}  // namespace onnxmill::internal
