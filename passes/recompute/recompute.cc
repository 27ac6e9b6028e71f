#include "passes/recompute/recompute.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <span>

#include "absl/strings/str_join.h"
#include "passes/recompute/blocks.h"
#include "passes/recompute/clusters.h"
#include "passes/recompute/copies.h"
#include "passes/recompute/estimate.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/costs.h"

namespace onnxmill::internal {
namespace {

using Strategy = ClusterChoice::Strategy;
using Nodes = std::vector<const Node*>;

Dim SavedBytes(const Cluster& cluster, ShapeAnalysis& shapes) {
  return ByteCount(shapes.Of(cluster.value)).value_or(0) -
         ByteCount(shapes.Of(cluster.narrower)).value_or(0);
}

Dim AddedOperations(const Nodes& nodes, ShapeAnalysis& shapes) {
  Dim sum = 0;
  for (const Node* node : nodes) sum = sum + OperationCount(*node, shapes);
  return sum;
}

double NumberOf(const Dim& dim) { return static_cast<double>(dim.constant().value_or(0)); }

class Planner {
 public:
  Planner(const RecomputeOptions& options, const StepInterface& interface, Model& model,
          PassContext& context, RecomputeReport& report)
      : options_(options),
        interface_(interface),
        report_(report),
        named_(context.usual_shapes.For(model.graph())),
        step_(model.graph(), interface, named_),
        unsized_(FindUnsized(model.graph(), interface)) {
    AssumeSizes(model.graph(), interface, sized_);
    AssumeAllLabelsCount(model.graph(), interface, named_);
    blocks_ = FindBlocks(step_, sized_);
    for (const Block& block : blocks_) boundaries_.insert(block.boundary);
    clusters_ = FindClusters(step_, options.probe_level,
                             options.keeps_boundaries ? boundaries_ : Values(), named_);
  }

  absl::StatusOr<int64_t> Run() {
    MILL_RETURN_IF_ERROR(CheckSizes());
    if (options_.layers) ChooseLayers();
    ChooseClusters();
    if (options_.budget) MILL_RETURN_IF_ERROR(MeetBudget(*options_.budget));
    Describe();
    report_.recomputed_nodes = std::ssize(AddCopies(step_, plan_, named_).nodes);
    if (options_.layers && report_.recomputed_nodes == 0)
      report_.warnings.emplace_back(
          "--recompute layers: no block of the model keeps anything to recompute");
    // Step may have moved nodes.
    return 1 + report_.recomputed_nodes;
  }

 private:
  using Values = absl::flat_hash_set<const Value*>;

  absl::Status CheckSizes() const {
    const std::vector<std::string> known = FindUnsized(step_.graph(), {interface_.batch_inputs});
    for (const auto& [name, size] : interface_.sizes) {
      if (std::ranges::count(known, name) > 0) continue;
      return UsageError("--dim: no input has a dimension '", name, "'; they have ",
                        known.empty() ? "none" : absl::StrJoin(known, ", "));
    }
    if (!options_.budget || unsized_.empty()) return absl::OkStatus();
    return UsageError("--recompute with a budget needs the sizes; add --dim ",
                      absl::StrJoin(unsized_, "=N --dim "), "=N");
  }

  void ChooseLayers() {
    for (const Block& block : blocks_) plan_.insert(block.nodes.begin(), block.nodes.end());
    report_.recomputed_blocks = std::ssize(blocks_);
  }

  void ChooseClusters() {
    // If a cluster repeats, the last entry wins.
    std::map<std::string, ClusterChoice> choices;
    for (const ClusterChoice& choice : options_.clusters) choices[choice.cluster] = choice;
    for (auto [name, choice] : choices) {
      bool is_found = false;
      for (const Cluster& cluster : clusters_) {
        if (cluster.name != name || (cluster.narrower && choice.strategy != Strategy::kCompromise))
          continue;
        is_found = true;
        if (choice.strategy == Strategy::kOff || choice.count == 0) break;
        plan_.insert(cluster.nodes.begin(), cluster.nodes.end());
        --choice.count;
      }
      if (is_found || choice.strategy == Strategy::kOff) continue;
      report_.warnings.push_back(
          absl::StrCat("--recompute: the model has no cluster '", name,
                       "' for that strategy; the table lists those that it has"));
    }
  }

  // Ever dearer things to recompute: first the clusters without a product, by the bytes that they
  // save for their arithmetic; then whole blocks, from the first, whose values last longest.
  std::vector<Nodes> Ladder() {
    std::vector<Cluster> cheap = FindClusters(step_, /*level=*/1, boundaries_, named_);
    std::erase_if(cheap, [](const Cluster& it) {
      return std::ranges::any_of(it.nodes,
                                 [](const Node* node) { return HasTrait(*node, trait::kProduct); });
    });
    std::ranges::stable_sort(cheap, {}, [&](const Cluster& it) {
      return NumberOf(AddedOperations(it.nodes, sized_)) / (1 + NumberOf(SavedBytes(it, sized_)));
    });
    std::vector<Nodes> rungs;
    rungs.reserve(cheap.size() + blocks_.size());
    for (Cluster& cluster : cheap) rungs.push_back(std::move(cluster.nodes));
    for (const Block& block : blocks_) rungs.push_back(block.nodes);
    return rungs;
  }

  // Plans with the first `count` rungs.
  Estimate Climb(std::span<const Nodes> rungs, int64_t count) {
    plan_.clear();
    for (const Nodes& rung : rungs.first(count)) plan_.insert(rung.begin(), rung.end());
    return EstimateStep(step_, plan_, interface_);
  }

  // Cheap clusters can raise the peak of a block that is recomputed, so the blocks are also tried
  // without them.
  absl::Status MeetBudget(int64_t budget) {
    const std::vector<Nodes> all = Ladder();
    int64_t least = INT64_MAX;
    double least_operations = INFINITY;
    std::optional<NodeSet> best;
    for (const std::span<const Nodes> rungs :
         {std::span(all), std::span(all).last(blocks_.size())}) {
      const auto exceeds = [&](int64_t count) { return Climb(rungs, count).peak_bytes > budget; };
      const auto counts = std::views::iota(int64_t{0}, std::ssize(rungs));
      const int64_t count =
          exceeds(0) ? std::ranges::partition_point(counts, exceeds) - counts.begin() : 0;
      const Estimate estimate = Climb(rungs, count);
      least = std::min(least, estimate.peak_bytes);
      if (estimate.peak_bytes > budget || estimate.operations >= least_operations) continue;
      least_operations = estimate.operations;
      best = plan_;
      report_.recomputed_blocks =
          std::max<int64_t>(count - std::ssize(rungs) + std::ssize(blocks_), 0);
    }
    if (!best) {
      return CheckFailure("--recompute ", FormatByteSize(budget),
                          " is not met: at these sizes the activations take at least ", least,
                          " bytes (", FormatByteSize(least), ")");
    }
    plan_ = *std::move(best);
    return absl::OkStatus();
  }

  template <typename Count>
  Amount Measure(Count count) {
    const Dim formula = count(named_);
    const std::optional<int64_t> number = (unsized_.empty() ? count(sized_) : formula).constant();
    // A size that inference has no name for would mean nothing to the user.
    std::string text = formula.ToString();
    if (text.find('?') != std::string::npos) text.clear();
    return {std::move(text), !formula.constant(),
            number ? std::optional(static_cast<double>(*number)) : std::nullopt};
  }

  void Describe() {
    std::map<std::pair<std::string, bool>, std::pair<double, RecomputeReport::Cluster>> rows;
    for (const Cluster& cluster : clusters_) {
      auto& [bytes, row] = rows[{cluster.name, cluster.narrower != nullptr}];
      if (row.occurrences++ == 0) {
        row.name = cluster.name;
        row.is_compromise = cluster.narrower != nullptr;
        row.saved = Measure([&](ShapeAnalysis& it) { return SavedBytes(cluster, it); });
        row.operations =
            Measure([&](ShapeAnalysis& it) { return AddedOperations(cluster.nodes, it); });
      }
      row.recomputed += plan_.contains(cluster.nodes.back());
      bytes += NumberOf(SavedBytes(cluster, sized_));
    }
    std::vector<std::pair<double, RecomputeReport::Cluster>> sorted;
    for (auto& [key, row] : rows) sorted.push_back(std::move(row));
    std::ranges::stable_sort(sorted, {}, [](const auto& it) { return -it.first; });
    for (auto& [bytes, row] : sorted) report_.clusters.push_back(std::move(row));

    report_.kept_before = Measure([&](ShapeAnalysis& it) { return KeptBytes(step_, {}, it); });
    report_.kept_after = Measure([&](ShapeAnalysis& it) { return KeptBytes(step_, plan_, it); });
    if (!unsized_.empty()) return;
    const Estimate before = EstimateStep(step_, {}, interface_);
    const Estimate after = EstimateStep(step_, plan_, interface_);
    report_.peaks = {before.peak_bytes, after.peak_bytes,
                     after.operations / std::max(before.operations, 1.0) - 1};
  }

  const RecomputeOptions& options_;
  const StepInterface& interface_;
  RecomputeReport& report_;
  ShapeAnalysis& named_;  // Sizes as formulas.
  ShapeAnalysis sized_;   // Sizes as numbers.
  const Step step_;
  const std::vector<std::string> unsized_;
  std::vector<Block> blocks_;
  Values boundaries_;
  std::vector<Cluster> clusters_;
  NodeSet plan_;
};

}  // namespace

Pass RecomputePass(RecomputeOptions options, StepInterface interface, RecomputeReport& report) {
  return {"recompute", "Compute activations again in the backward pass, instead of keeping them",
          [options = std::move(options), interface = std::move(interface), &report](
              Model& model, PassContext& context) {
            return Planner(options, interface, model, context, report).Run();
          }};
}

}  // namespace onnxmill::internal
