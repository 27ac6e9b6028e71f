#include "check/pieces/piecewise_session.h"

#include <algorithm>

#include "io/stage.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"

namespace onnxmill::internal {
namespace {

bool HaveSameCuts(const std::vector<Piece>& a, const std::vector<Piece>& b) {
  return std::ranges::equal(a, b, {}, &Piece::end, &Piece::end);
}

}  // namespace

PiecewiseSession::PiecewiseSession(const Model& model, OnnxRuntime::Mode mode, OnnxRuntime& runtime)
    : mode_(mode), runtime_(runtime), order_(model) {}

absl::StatusOr<std::unique_ptr<PiecewiseSession>> PiecewiseSession::Open(const Model& model,
                                                                         OnnxRuntime::Mode mode,
                                                                         OnnxRuntime& runtime) {
  std::unique_ptr<PiecewiseSession> session(new PiecewiseSession(model, mode, runtime));
  const RunningOrder& order = *session->order_;
  const std::vector<Piece> pieces =
      Planner(order, MemoryEstimate::OfLoad(order, /*at_default_settings=*/false),
              session->memory())
          .PlanAll();
  if (pieces.size() == 1) {
    MILL_ASSIGN_OR_RETURN(session->whole_, runtime.Open(model, mode));
    return session;
  }
  MILL_RETURN_IF_ERROR(session->PrepareToCut());
  // Only verification must tell a model that does not load from one that does not run.
  if (mode == OnnxRuntime::Mode::kRepeatable) return session;
  for (const Piece& piece : pieces) {
    const std::unique_ptr<Model> part = session->cutter_->Cut(piece);
    if (!part->graph().outputs().empty()) MILL_RETURN_IF_ERROR(runtime.Open(*part, mode).status());
  }
  return session;
}

absl::StatusOr<Outputs> PiecewiseSession::RunAny(const std::vector<NamedTensor>& inputs) {
  return std::move(RunEach({&inputs, 1})[0]);
}

// Runs that are cut alike go through each piece together.
std::vector<absl::StatusOr<Outputs>> PiecewiseSession::RunEach(Runs inputs) {
  std::vector<absl::StatusOr<Outputs>> results;
  while (results.size() < inputs.size() && loss_.ok()) {
    const Runs rest = inputs.subspan(results.size());
    std::vector<Piece> pieces = PlanFor(SizesOf(rest[0]));
    size_t count = 1;
    for (; count < rest.size(); ++count) {
      const std::vector<Piece> next = PlanFor(SizesOf(rest[count]));
      if (!HaveSameCuts(pieces, next)) break;
      for (size_t i = 0; i < pieces.size(); ++i)
        pieces[i].run_bytes = std::max(pieces[i].run_bytes, next[i].run_bytes);
    }
    const size_t first = results.size();
    loss_ = pieces.size() == 1 ? RunWhole(pieces[0], rest.first(count), results)
                               : RunPieces(pieces, rest.first(count), results);
    // Inputs that the model refuses say nothing about what it takes.
    if (!loss_.ok() || !results[first].ok()) continue;
    most_pieces_ = std::max(most_pieces_, pieces.size());
    if (excess_.empty()) excess_ = DescribeExcess(*order_, pieces, memory());
  }
  while (results.size() < inputs.size()) results.emplace_back(loss_);
  return results;
}

int64_t PiecewiseSession::ExcessiveActivations(DimsByInput sizes) {
  int64_t most = 0;
  for (const Piece& piece : PlanFor(std::move(sizes))) {
    if (piece.bytes() > memory()) most = std::max(most, piece.run_bytes);
  }
  return most;
}

std::vector<Piece> PiecewiseSession::PlanFor(DimsByInput sizes) {
  if (plan_.empty() || sizes != planned_sizes_) {
    const int64_t runs = mode_ == OnnxRuntime::Mode::kRepeatable ? Planner::kRunsSideBySide : 1;
    plan_ = Planner(*order_, MemoryEstimate::OfRun(*order_, sizes), memory(), runs).PlanAll();
    planned_sizes_ = std::move(sizes);
  }
  return plan_;
}

absl::Status PiecewiseSession::PrepareToCut() {
  whole_.reset();
  if (cutter_) return absl::OkStatus();
  std::unique_ptr<Model> stored = Clone(model());
  MILL_ASSIGN_OR_RETURN(weights_folder_,
                        StoreWeights(*stored, runtime_.temp_dir(), runtime_.resources()));
  stored_ = std::move(stored);
  cutter_.emplace(order_.emplace(*stored_), /*declares_shapes=*/false);
  return absl::OkStatus();
}

absl::Status PiecewiseSession::RunWhole(const Piece& piece, Runs runs,
                                        std::vector<absl::StatusOr<Outputs>>& results) {
  if (!whole_) {
    MILL_ASSIGN_OR_RETURN(whole_, runtime_.Open(model(), mode_));
  }
  SpillStore store(runtime_.temp_dir(), MemoryForResults(runtime_));
  const std::vector<SpillStore*> stores(model().graph().outputs().size(), &store);
  while (!runs.empty()) {
    const size_t count = std::min(runs.size(), RunsAtOnce(piece, runtime_));
    std::ranges::move(whole_->RunEach(runs.first(count), stores), std::back_inserter(results));
    runs = runs.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status PiecewiseSession::RunPieces(const std::vector<Piece>& pieces, Runs runs,
                                         std::vector<absl::StatusOr<Outputs>>& results) {
  MILL_RETURN_IF_ERROR(PrepareToCut());
  SpillStore output_store(runtime_.temp_dir(), MemoryForResults(runtime_));
  PartialRuns partial(runs, *order_, *cutter_, mode_, runtime_, &output_store);
  for (size_t i = 0; i < pieces.size() && partial.is_any_going(); ++i) {
    if (runtime_.progress)
      runtime_.progress("running in pieces", static_cast<int64_t>(i), std::ssize(pieces));
    MILL_RETURN_IF_ERROR(partial.Run(pieces[i]));
  }
  for (size_t run = 0; run < runs.size(); ++run) {
    Outputs outputs;
    for (const Value* output : model().graph().outputs())
      outputs.push_back(partial.outputs(run)[output->name()]);
    const absl::Status& status = partial.status(run);
    results.push_back(status.ok() ? absl::StatusOr<Outputs>(std::move(outputs)) : status);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
