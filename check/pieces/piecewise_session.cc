#include "check/pieces/piecewise_session.h"

#include <algorithm>

#include "io/stage.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"

namespace onnxmill::internal {
namespace {

// Of the memory, the share for what waits between pieces, and the same again for the outputs.
constexpr int64_t kShareKeptInMemory = 32;

bool HaveSameCuts(const std::vector<Piece>& a, const std::vector<Piece>& b) {
  return std::ranges::equal(a, b, {}, &Piece::end, &Piece::end);
}

int64_t BytesInMemory(const std::vector<Tensor>& tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.buffer() ? tensor.byte_size() : 0;
  return bytes;
}

}  // namespace

PiecewiseSession::PiecewiseSession(const Model& model, OnnxRuntime::Mode mode, OnnxRuntime& runtime)
    : mode_(mode), runtime_(runtime), order_(model) {
  for (const Value* output : model.graph().outputs()) output_names_.insert(output->name());
}

absl::StatusOr<std::unique_ptr<PiecewiseSession>> PiecewiseSession::Open(const Model& model,
                                                                         OnnxRuntime::Mode mode,
                                                                         OnnxRuntime& runtime) {
  std::unique_ptr<PiecewiseSession> session(new PiecewiseSession(model, mode, runtime));
  const RunningOrder& order = *session->order_;
  const std::vector<Piece> pieces = PlanPieces(
      order, MemoryEstimate::OfLoad(order, /*at_default_settings=*/false), session->memory());
  if (pieces.size() == 1) {
    MILL_ASSIGN_OR_RETURN(session->whole_, runtime.Open(model, mode));
    return session;
  }
  MILL_RETURN_IF_ERROR(session->PrepareToCut());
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
    std::vector<Piece> pieces = PlanFor(rest[0]);
    size_t count = 1;
    for (; count < rest.size(); ++count) {
      const std::vector<Piece> next = PlanFor(rest[count]);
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

std::vector<Piece> PiecewiseSession::PlanFor(const std::vector<NamedTensor>& inputs) {
  DimsByInput sizes;
  for (const auto& [name, tensor] : inputs) sizes[name] = tensor.dims();
  if (plan_.empty() || sizes != planned_sizes_) {
    plan_ = PlanPieces(*order_, MemoryEstimate::OfRun(*order_, sizes), memory());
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

size_t PiecewiseSession::RunsAtOnce(const Piece& piece) const {
  return std::max<int64_t>((memory() - piece.session_bytes) / std::max<int64_t>(piece.run_bytes, 1),
                           1);
}

absl::Status PiecewiseSession::RunWhole(const Piece& piece, Runs runs,
                                        std::vector<absl::StatusOr<Outputs>>& results) {
  if (!whole_) {
    MILL_ASSIGN_OR_RETURN(whole_, runtime_.Open(model(), mode_));
  }
  while (!runs.empty()) {
    const size_t count = std::min(runs.size(), RunsAtOnce(piece));
    std::ranges::move(whole_->RunEach(runs.first(count)), std::back_inserter(results));
    runs = runs.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status PiecewiseSession::RunPieces(const std::vector<Piece>& pieces, Runs runs,
                                         std::vector<absl::StatusOr<Outputs>>& results) {
  MILL_RETURN_IF_ERROR(PrepareToCut());
  std::vector<RunOrFailure> states(runs.size(), RunOrFailure(std::in_place));
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const auto& [name, tensor] : runs[run]) states[run]->lasting[name].push_back(tensor);
  }
  SpillStore output_store(runtime_.temp_dir(), memory() / kShareKeptInMemory);
  for (size_t i = 0; i < pieces.size() && std::ranges::any_of(states, &RunOrFailure::ok); ++i) {
    if (runtime_.progress)
      runtime_.progress("running in pieces", static_cast<int64_t>(i), std::ssize(pieces));
    MILL_RETURN_IF_ERROR(RunPiece(pieces[i], output_store, states));
    DropSpentValues(pieces[i], states);
  }
  for (RunOrFailure& state : states) {
    Outputs outputs;
    for (const Value* output : model().graph().outputs()) {
      if (state.ok()) outputs.push_back(state->lasting[output->name()]);
    }
    results.push_back(state.ok() ? absl::StatusOr<Outputs>(std::move(outputs)) : state.status());
  }
  return absl::OkStatus();
}

absl::Status PiecewiseSession::RunPiece(const Piece& piece, SpillStore& output_store,
                                        std::vector<RunOrFailure>& runs) {
  const std::unique_ptr<Model> part = cutter_->Cut(piece);
  const std::vector<Value*>& results = part->graph().outputs();
  if (results.empty()) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const auto session, runtime_.Open(*part, mode_));

  std::vector<RunOrFailure*> going;
  int64_t room = memory() / kShareKeptInMemory;
  for (RunOrFailure& run : runs) {
    if (!run.ok()) continue;
    going.push_back(&run);
    for (const auto& [name, tensors] : run->waiting) room -= BytesInMemory(tensors);
  }
  // A store of the piece's own, so that its file goes with the last of its values.
  SpillStore crossing_store(runtime_.temp_dir(), std::max<int64_t>(room, 0));
  for (std::span<RunOrFailure*> rest = going; !rest.empty();) {
    const std::span<RunOrFailure*> batch = rest.first(std::min(rest.size(), RunsAtOnce(piece)));
    rest = rest.subspan(batch.size());
    std::vector<std::vector<NamedTensor>> feeds;
    for (const RunOrFailure* run : batch) feeds.push_back((*run)->FeedsFor(*part));
    std::vector<absl::StatusOr<Outputs>> outputs = session->RunEach(feeds);
    if (session->is_lost()) return outputs[0].status();
    for (size_t i = 0; i < batch.size(); ++i) {
      RunOrFailure& run = *batch[i];
      if (!outputs[i].ok()) run = outputs[i].status();
      for (size_t k = 0; run.ok() && k < results.size(); ++k) {
        const bool is_output = output_names_.contains(results[k]->name());
        for (Tensor& tensor : (*outputs[i])[k])
          MILL_RETURN_IF_ERROR((is_output ? output_store : crossing_store).Keep(tensor));
        (is_output ? run->lasting : run->waiting)[results[k]->name()] = std::move((*outputs[i])[k]);
      }
    }
  }
  return absl::OkStatus();
}

void PiecewiseSession::DropSpentValues(const Piece& piece, std::vector<RunOrFailure>& runs) const {
  for (size_t step = piece.begin; step < piece.end; ++step) {
    for (const Value* operand : order_->operands(step)) {
      for (RunOrFailure& run : runs) {
        if (run.ok() && order_->last_use(*operand) == step) run->waiting.erase(operand->name());
      }
    }
  }
}

std::vector<NamedTensor> PiecewiseSession::RunState::FeedsFor(const Model& part) const {
  std::vector<NamedTensor> feeds;
  for (const Value* input : part.graph().inputs()) {
    const auto& values = waiting.contains(input->name()) ? waiting : lasting;
    const auto found = values.find(input->name());
    if (found == values.end()) continue;
    for (const Tensor& tensor : found->second) feeds.push_back({input->name(), tensor});
  }
  return feeds;
}

}  // namespace onnxmill::internal
