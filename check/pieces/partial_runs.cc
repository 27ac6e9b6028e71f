#include "check/pieces/partial_runs.h"

#include <algorithm>

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

int64_t BytesInMemory(const PartialRuns::TensorsByName& values) {
  int64_t bytes = 0;
  for (const auto& [name, tensors] : values) {
    for (const Tensor& tensor : tensors) bytes += tensor.buffer() ? tensor.byte_size() : 0;
  }
  return bytes;
}

}  // namespace

size_t RunsAtOnce(const Piece& piece, const OnnxRuntime& runtime) {
  const int64_t room = runtime.options().run_memory - piece.session_bytes;
  return std::clamp<int64_t>(room / std::max<int64_t>(piece.run_bytes, 1), 1,
                             runtime.resources().threads());
}

int64_t MemoryForResults(const OnnxRuntime& runtime) {
  constexpr int64_t kShare = 64;
  return runtime.options().run_memory / kShare;
}

PartialRuns::PartialRuns(Runs feeds, const RunningOrder& order, Cutter& cutter,
                         OnnxRuntime::Mode mode, OnnxRuntime& runtime, SpillStore* output_store)
    : order_(order),
      cutter_(cutter),
      mode_(mode),
      runtime_(runtime),
      output_store_(output_store),
      runs_(feeds.size()) {
  for (const Value* output : order.model().graph().outputs())
    model_outputs_.emplace(output->name(), output);
  for (size_t run = 0; run < feeds.size(); ++run) {
    for (const auto& [name, tensor] : feeds[run]) runs_[run].inputs[name].push_back(tensor);
  }
}

bool PartialRuns::is_any_going() const {
  return std::ranges::any_of(runs_, [](const State& run) { return run.status.ok(); });
}

absl::Status PartialRuns::Run(const Piece& piece) {
  const std::unique_ptr<Model> part = cutter_.Cut(piece);
  if (!part->graph().outputs().empty()) MILL_RETURN_IF_ERROR(RunPart(*part, piece));
  DropSpentValues(piece);
  return absl::OkStatus();
}

absl::Status PartialRuns::RunPart(const Model& part, const Piece& piece) {
  MILL_ASSIGN_OR_RETURN(const auto session, runtime_.Open(part, mode_));
  std::vector<State*> going;
  int64_t room = MemoryForResults(runtime_);
  for (State& run : runs_) {
    if (run.status.ok()) going.push_back(&run);
    room -= BytesInMemory(run.waiting);
  }
  // A store of the piece's own, so that its file goes with the last of its values.
  SpillStore crossing_store(runtime_.temp_dir(), std::max<int64_t>(room, 0));
  const std::vector<Value*>& results = part.graph().outputs();
  std::vector<SpillStore*> stores(results.size());
  std::ranges::transform(results, stores.begin(), [&](const Value* result) {
    return output_store_ && model_outputs_.contains(result->name()) ? output_store_
                                                                    : &crossing_store;
  });
  const auto file = [&](const std::string& name, std::vector<Tensor> tensors, State& run) {
    const auto output = model_outputs_.find(name);
    if (output != model_outputs_.end()) run.outputs[name] = tensors;
    if (output == model_outputs_.end() || order_.last_step(*output->second) >= piece.end)
      run.waiting[name] = std::move(tensors);
  };

  for (std::span<State*> rest = going; !rest.empty();) {
    const std::span<State*> batch = rest.first(std::min(rest.size(), RunsAtOnce(piece, runtime_)));
    rest = rest.subspan(batch.size());
    std::vector<std::vector<NamedTensor>> feeds;
    for (const State* run : batch) feeds.push_back(run->FeedsFor(part));
    std::vector<absl::StatusOr<Outputs>> outputs = session->RunEach(feeds, stores);
    if (session->is_lost()) return outputs[0].status();
    for (size_t i = 0; i < batch.size(); ++i) {
      batch[i]->status = outputs[i].status();
      for (size_t k = 0; outputs[i].ok() && k < results.size(); ++k)
        file(results[k]->name(), std::move((*outputs[i])[k]), *batch[i]);
    }
  }
  return absl::OkStatus();
}

void PartialRuns::DropSpentValues(const Piece& piece) {
  for (size_t step = piece.begin; step < piece.end; ++step) {
    for (const Value* operand : order_.operands(step)) {
      if (order_.last_step(*operand) != step) continue;
      for (State& run : runs_) run.waiting.erase(operand->name());
    }
  }
}

std::vector<NamedTensor> PartialRuns::State::FeedsFor(const Model& part) const {
  std::vector<NamedTensor> feeds;
  for (const Value* input : part.graph().inputs()) {
    const TensorsByName& values = waiting.contains(input->name()) ? waiting : inputs;
    const auto found = values.find(input->name());
    if (found == values.end()) continue;
    for (const Tensor& tensor : found->second) feeds.push_back({input->name(), tensor});
  }
  return feeds;
}

}  // namespace onnxmill::internal
