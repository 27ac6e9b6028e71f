#include "passes/quantize/error_budget.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/pass/calibration.h"
#include "toolkit/pass/manager.h"

namespace onnxmill::internal {
namespace {

// Indices of the weights to quantize.
using Choice = std::vector<size_t>;

class Trials {
 public:
  Trials(const Method& method, const Model& model, const std::vector<Weight*>& weights,
         RecordedOutputs& reference, PassContext& context)
      : method_(method),
        model_(model),
        weights_(weights),
        reference_(reference),
        context_(context) {
    for (const Node* node : AllNodes(model.graph())) place_of_.emplace(node, place_of_.size());
  }

  absl::StatusOr<double> ErrorOf(Choice choice, const PassFamily& later) const {
    std::ranges::sort(choice);
    const std::unique_ptr<Model> clone = Clone(model_);
    const std::vector<Node*> nodes = AllNodes(clone->graph());
    std::vector<Weight> copies;
    std::vector<Weight*> chosen;
    copies.reserve(choice.size());
    for (const size_t index : choice) {
      chosen.push_back(&copies.emplace_back(*weights_[index]));
      for (WeightUse& use : chosen.back()->uses) use.node = nodes[place_of_.at(use.node)];
    }
    MILL_RETURN_IF_ERROR(method_.Apply(*clone, chosen));
    MILL_RETURN_IF_ERROR(SortNodes(clone->graph()));
    PassContext context{context_.resources, context_.runtime, context_.calibration};
    MILL_RETURN_IF_ERROR(RunPipeline(later.pipeline, later.passes, *clone, context).status());
    MILL_ASSIGN_OR_RETURN(const double error, reference_.WorstError(*clone));
    Log(LogLevel::kInfo, absl::StrFormat("--max-error: %.3g with %d of %d weights quantized", error,
                                         choice.size(), weights_.size()));
    return error;
  }

 private:
  const Method& method_;
  const Model& model_;
  const std::vector<Weight*>& weights_;
  RecordedOutputs& reference_;
  PassContext& context_;
  absl::flat_hash_map<const Node*, size_t> place_of_;
};

struct Outcome {
  Choice choice;
  double error = 0;
};

// `ranking` goes from the most harmless weight to the worst, and exceeds the bound as a whole.
// Gives a long start of it that meets the bound, or else the first weight alone.
absl::StatusOr<Outcome> Bisect(const Trials& trials, const Choice& ranking, double bound,
                               const PassFamily& later) {
  Outcome best{{ranking[0]}};
  MILL_ASSIGN_OR_RETURN(best.error, trials.ErrorOf(best.choice, later));
  for (size_t too_many = ranking.size();
       best.error <= bound && best.choice.size() + 1 < too_many;) {
    const size_t count = std::midpoint(best.choice.size(), too_many);
    Choice choice(ranking.begin(), ranking.begin() + count);
    MILL_ASSIGN_OR_RETURN(const double error, trials.ErrorOf(choice, later));
    if (error <= bound) {
      best = {std::move(choice), error};
    } else {
      too_many = count;
    }
  }
  return best;
}

absl::StatusOr<Outcome> Search(const Trials& trials, double bound, const PassFamily& later,
                               const std::vector<Weight*>& weights) {
  Outcome best{Choice(weights.size())};
  std::iota(best.choice.begin(), best.choice.end(), 0);
  MILL_ASSIGN_OR_RETURN(best.error, trials.ErrorOf(best.choice, later));
  if (best.error <= bound || weights.size() <= 1) return best;

  std::vector<double> alone(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(alone[i], trials.ErrorOf({i}, {}));
  }
  Choice ranking = best.choice;
  std::ranges::stable_sort(ranking, {}, [&](size_t i) { return alone[i]; });
  MILL_ASSIGN_OR_RETURN(best, Bisect(trials, ranking, bound, later));
  if (best.error > bound) return best;

  // The bisection has tried the next one already.
  for (size_t rank = best.choice.size() + 1; rank < ranking.size(); ++rank) {
    if (alone[ranking[rank]] > bound) break;
    Choice choice = best.choice;
    choice.push_back(ranking[rank]);
    MILL_ASSIGN_OR_RETURN(const double error, trials.ErrorOf(choice, later));
    if (error <= bound) best = {std::move(choice), error};
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    if (std::ranges::count(best.choice, i) > 0) continue;
    weights[i]->refusal = absl::StrFormat(
        "--max-error needs it; quantizing it alone moves the outputs by %.3g", alone[i]);
  }
  return best;
}

// What changes the type of the rest afterwards, whose error counts too.
PassFamily LaterConversions(const PassContext& context) {
  PassFamily later;
  for (const Pass* pass : context.later_passes) {
    if (pass->float_type == DataType::kUndefined) continue;
    later.passes.push_back(*pass);
    later.pipeline.push_back({{pass->name}});
  }
  return later;
}

}  // namespace

absl::Status MeetErrorBudget(const Method& method, const QuantizeRequest& request,
                             const Model& model, const std::vector<Weight*>& weights,
                             PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const auto reference, context.calibration->Record(model));
  const Trials trials(method, model, weights, *reference, context);
  MILL_ASSIGN_OR_RETURN(const Outcome outcome, Search(trials, *request.options.max_error,
                                                      LaterConversions(context), weights));
  const std::string result =
      absl::StrFormat("%.3g, with %d of %d weights quantized to %s", outcome.error,
                      outcome.choice.size(), weights.size(), method.name());
  if (outcome.error > *request.options.max_error) {
    return CheckFailure("--max-error ", *request.options.max_error,
                        " can't be met: the closest is an error of ", result,
                        "; allow more, or ask for more bits");
  }
  context.notes.push_back({Note::Audience::kSummary, "error budget", "",
                           "the error on the calibration data is " + result, outcome.error});
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
