#include "check/calibration/sweep.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "check/pieces/partial_runs.h"
#include "check/running/model_traits.h"
#include "check/running/probe.h"
#include "check/running/runnable.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

int64_t BytesOf(const std::vector<NamedTensor>& feeds) {
  int64_t bytes = 0;
  for (const NamedTensor& feed : feeds) bytes += feed.tensor.byte_size();
  return bytes;
}

class PiecewiseSweep : public Sweep {
 public:
  PiecewiseSweep(std::vector<std::string> names, OnnxRuntime& runtime)
      : names_(std::move(names)), runtime_(runtime) {}

  absl::Status Start(const Model& model, const SampleFiles& files, SampleRange samples) {
    MILL_RETURN_IF_ERROR(MakeModel(model));
    SpillStore store(runtime_.temp_dir());
    for (int64_t i = samples.begin; i < samples.end; ++i) {
      MILL_RETURN_IF_ERROR(runtime_.resources().CheckCancelled());
      MILL_ASSIGN_OR_RETURN(const Sample sample, files.Read(i, *model_));
      labels_.push_back(sample.label);
      MILL_ASSIGN_OR_RETURN(feeds_.emplace_back(), FeedsFor(*model_, sample));
      for (NamedTensor& feed : feeds_.back()) MILL_RETURN_IF_ERROR(store.Keep(feed.tensor));
    }
    const RunningOrder& order = order_.emplace(*model_);
    for (size_t step = 0; step < order.steps().size(); ++step) steps_[order.steps()[step]] = step;
    const DimsByInput sizes = SizesOf(*std::ranges::max_element(feeds_, {}, BytesOf));
    planner_.emplace(order, MemoryEstimate::OfRun(order, sizes), runtime_.options().run_memory,
                     Planner::kRunsSideBySide);
    runs_.emplace(feeds_, order, cutter_.emplace(order, /*declares_shapes=*/false),
                  OnnxRuntime::Mode::kRepeatable, runtime_, /*output_store=*/nullptr);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Take(size_t value_index) override {
    std::vector<Tensor> tensors;
    Watched& watched = watched_.at(names_[value_index]);
    if (!watched.output) return tensors;
    const auto step = steps_.find(watched.output->producer());
    if (step == steps_.end()) return tensors;
    MILL_RETURN_IF_ERROR(InContext("--calibration", RunUpTo(step->second + 1)));
    --watched.takers;
    for (size_t run = 0; run < feeds_.size(); ++run) {
      std::ranges::copy_if(runs_->outputs(run)[watched.output->name()], std::back_inserter(tensors),
                           [](const Tensor& it) { return it.element_count() > 0; });
      if (watched.takers == 0) runs_->outputs(run).erase(watched.output->name());
    }
    return tensors;
  }

  void Replace(const Value& initializer, const Tensor& tensor) override {
    const auto found = weights_.find(initializer.name());
    if (found != weights_.end()) *found->second = Converted(tensor, found->second->type());
  }

 private:
  struct Watched {
    const Value* output = nullptr;  // Null where a probe does not reach.
    int takers = 0;
  };

  absl::Status MakeModel(const Model& model) {
    std::vector<std::string> distinct;
    for (const std::string& name : names_) {
      if (watched_[name].takers++ == 0) distinct.push_back(name);
    }
    Probe probe = MakeProbe(model, distinct);
    model_ = std::move(probe.model);
    if (TraitsOf(*model_).has_bfloat16) {
      MILL_ASSIGN_OR_RETURN(model_, Widen(*model_, runtime_));
    }
    for (size_t i = 0; i < probe.indices.size(); ++i)
      watched_[distinct[probe.indices[i]]].output = model_->graph().outputs()[i];
    for (const Graph* graph : AllGraphs(model_->graph())) {
      for (const Value* value : graph->initializers()) {
        if (value->initializer()) weights_[value->name()] = &value->initializer()->tensor;
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunUpTo(size_t end) {
    if (end <= next_step_) return absl::OkStatus();
    const std::vector<Piece> pieces = planner_->Plan(next_step_, end);
    const std::string excess = DescribeExcess(*order_, pieces, runtime_.options().run_memory);
    if (!excess.empty() && !std::exchange(has_warned_, true))
      Log(LogLevel::kWarning, "--calibration: " + excess);
    for (const Piece& piece : pieces) {
      if (runtime_.progress)
        runtime_.progress("calibrating", static_cast<int64_t>(piece.begin), std::ssize(steps_));
      MILL_RETURN_IF_ERROR(runs_->Run(piece));
      for (size_t run = 0; run < labels_.size(); ++run)
        MILL_RETURN_IF_ERROR(InContext(labels_[run], runs_->status(run)));
      next_step_ = piece.end;
    }
    return absl::OkStatus();
  }

  std::vector<std::string> names_;
  OnnxRuntime& runtime_;
  absl::flat_hash_map<std::string, Watched> watched_;
  std::unique_ptr<Model> model_;  // A probe, whose outputs are the watched values.
  absl::flat_hash_map<std::string, Tensor*> weights_;
  absl::flat_hash_map<const Node*, size_t> steps_;
  std::vector<std::string> labels_;
  std::vector<std::vector<NamedTensor>> feeds_;
  std::optional<RunningOrder> order_;
  std::optional<Planner> planner_;
  std::optional<Cutter> cutter_;
  std::optional<PartialRuns> runs_;
  size_t next_step_ = 0;
  bool has_warned_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sweep>> StartPiecewiseSweep(const Model& model,
                                                           std::vector<std::string> names,
                                                           const SampleFiles& files,
                                                           SampleRange samples,
                                                           OnnxRuntime& runtime) {
  auto sweep = std::make_unique<PiecewiseSweep>(std::move(names), runtime);
  MILL_RETURN_IF_ERROR(InContext("--calibration", sweep->Start(model, files, samples)));
  return sweep;
}

}  // namespace onnxmill::internal
