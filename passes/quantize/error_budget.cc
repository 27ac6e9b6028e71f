#include "passes/quantize/error_budget.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "passes/quantize/compensation.h"
#include "passes/quantize/trials.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

// Indices of the weights that take the narrower of two formats.
using Narrowed = std::vector<size_t>;

struct Outcome {
  Narrowed choice;
  double error = 0;
};

// Chooses between two formats of each weight. Null stands for float.
class Search {
 public:
  Search(const Trials& trials, RecordedOutputs& reference, double bound,
         std::vector<const Weight*> narrow, std::vector<const Weight*> wide)
      : trials_(trials),
        reference_(reference),
        bound_(bound),
        narrow_(std::move(narrow)),
        wide_(std::move(wide)),
        alone_(narrow_.size()) {}

  // What the narrow format of a weight does to the outputs by itself. Known after Run.
  double ErrorAlone(size_t index) const { return alone_[index]; }

  absl::StatusOr<Outcome> Try(Narrowed choice) const {
    std::vector<const Weight*> weights = wide_;
    for (const size_t index : choice) weights[index] = narrow_[index];
    MILL_ASSIGN_OR_RETURN(const double error,
                          ErrorOf(std::move(weights), Trials::Later::kConversions));
    Log(LogLevel::kInfo,
        absl::StrFormat("--max-error: %.3g with %d of %d weights in the narrower format", error,
                        choice.size(), narrow_.size()));
    return Outcome{std::move(choice), error};
  }

  absl::StatusOr<Outcome> TryAll() const {
    Narrowed all(narrow_.size());
    std::iota(all.begin(), all.end(), 0);
    return Try(std::move(all));
  }

  // For where all together exceed the bound. Gives a long choice that meets it, or else the most
  // harmless weight alone.
  absl::StatusOr<Outcome> Run() {
    Narrowed ranking(narrow_.size());
    for (size_t i = 0; i < narrow_.size(); ++i) {
      ranking[i] = i;
      MILL_ASSIGN_OR_RETURN(alone_[i], ErrorOf({narrow_[i]}, Trials::Later::kNone));
    }
    std::ranges::stable_sort(ranking, {}, [&](size_t i) { return alone_[i]; });
    MILL_ASSIGN_OR_RETURN(Outcome best, Bisect(ranking));
    if (best.error > bound_) return best;
    // The bisection has tried the next one already.
    for (size_t rank = best.choice.size() + 1; rank < ranking.size(); ++rank) {
      if (alone_[ranking[rank]] > bound_) break;
      Narrowed choice = best.choice;
      choice.push_back(ranking[rank]);
      MILL_ASSIGN_OR_RETURN(Outcome longer, Try(std::move(choice)));
      if (longer.error <= bound_) best = std::move(longer);
    }
    return best;
  }

 private:
  absl::StatusOr<double> ErrorOf(std::vector<const Weight*> weights, Trials::Later later) const {
    std::erase(weights, nullptr);
    MILL_ASSIGN_OR_RETURN(const auto model, trials_.Make(weights, later));
    return reference_.WorstError(*model);
  }

  // For a start of the ranking.
  absl::StatusOr<Outcome> Bisect(const Narrowed& ranking) const {
    MILL_ASSIGN_OR_RETURN(Outcome best, Try({ranking[0]}));
    for (size_t too_many = ranking.size();
         best.error <= bound_ && best.choice.size() + 1 < too_many;) {
      const size_t count = std::midpoint(best.choice.size(), too_many);
      MILL_ASSIGN_OR_RETURN(Outcome longer,
                            Try(Narrowed(ranking.begin(), ranking.begin() + count)));
      if (longer.error <= bound_) {
        best = std::move(longer);
      } else {
        too_many = count;
      }
    }
    return best;
  }

  const Trials& trials_;
  RecordedOutputs& reference_;
  double bound_;
  std::vector<const Weight*> narrow_, wide_;
  std::vector<double> alone_;
};

class ErrorLadder {
 public:
  ErrorLadder(const Method& method, const QuantizeRequest& request, const Model& model,
              const std::vector<Weight*>& weights, PassContext& context)
      : method_(method),
        request_(request),
        model_(model),
        weights_(weights),
        context_(context),
        trials_(method, model, context),
        bound_(*request.options.max_error) {}

  // Returns the error of what it leaves in the weights.
  absl::StatusOr<double> Climb() {
    MILL_RETURN_IF_ERROR(FindWiderFormats());
    MILL_ASSIGN_OR_RETURN(
        reference_, context_.calibration->Record(model_, context_.calibration->all_samples()));
    std::vector<const Weight*> narrow(weights_.begin(), weights_.end()), wide = narrow;
    for (const auto& [index, weight] : wider_) wide[index] = &weight;
    Search to_wide(trials_, *reference_, bound_, narrow, wide);
    MILL_ASSIGN_OR_RETURN(Outcome outcome, to_wide.TryAll());
    if (outcome.error <= bound_) return outcome.error;

    if (!wider_.empty()) {
      MILL_ASSIGN_OR_RETURN(outcome, to_wide.Try({}));
      if (outcome.error <= bound_) {
        MILL_ASSIGN_OR_RETURN(Outcome mixed, to_wide.Run());
        if (mixed.error <= bound_) outcome = std::move(mixed);
      }
      for (const size_t index : outcome.choice) wider_.erase(index);
      for (auto& [index, weight] : wider_) *weights_[index] = std::move(weight);
    }
    return outcome.error <= bound_ || weights_.size() <= 1 ? outcome.error : KeepSomeInFloat();
  }

 private:
  absl::Status FindWiderFormats() {
    std::vector<Weight*> all = weights_;
    for (size_t i = 0; i < weights_.size(); ++i) {
      std::vector<Weight> others = method_.Alternatives(*weights_[i], context_);
      if (!others.empty())
        all.push_back(&wider_.emplace(i, std::move(others.back())).first->second);
    }
    if (!request_.Compensates(context_)) return absl::OkStatus();
    return Compensate(model_, all, Compensation::kEachAlone, context_.calibration->all_samples(),
                      context_);
  }

  absl::StatusOr<double> KeepSomeInFloat() {
    Search search(trials_, *reference_, bound_, {weights_.begin(), weights_.end()},
                  std::vector<const Weight*>(weights_.size()));
    MILL_ASSIGN_OR_RETURN(const Outcome outcome, search.Run());
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (std::ranges::count(outcome.choice, i) > 0) continue;
      weights_[i]->refusal =
          absl::StrFormat("--max-error needs it; quantizing it alone moves the outputs by %.3g",
                          search.ErrorAlone(i));
    }
    return outcome.error;
  }

  const Method& method_;
  const QuantizeRequest& request_;
  const Model& model_;
  const std::vector<Weight*>& weights_;
  PassContext& context_;
  Trials trials_;
  double bound_;
  std::unique_ptr<RecordedOutputs> reference_;
  std::map<size_t, Weight> wider_;  // By index into `weights_`.
};

}  // namespace

absl::Status MeetErrorBudget(const Method& method, const QuantizeRequest& request,
                             const Model& model, const std::vector<Weight*>& weights,
                             PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const double error,
                        ErrorLadder(method, request, model, weights, context).Climb());
  const auto is_quantized = [](const Weight* weight) { return weight->refusal.empty(); };
  const std::string result =
      absl::StrFormat("%.3g, with %d of %d weights quantized", error,
                      std::ranges::count_if(weights, is_quantized), weights.size());
  if (error > *request.options.max_error) {
    const std::vector<Node*> nodes = AllNodes(model.graph());
    const auto random = std::ranges::find_if(nodes, [](const Node* it) { return IsRandom(*it); });
    return CheckFailure("--max-error ", *request.options.max_error,
                        " can't be met: the closest is an error of ", result,
                        random == nodes.end() ? "; allow more"
                                              : "; " + Describe(**random) +
                                                    " may change the outputs from run to run");
  }
  context.notes.push_back({Note::Audience::kSummary, "error budget", "",
                           "the error on the calibration data is " + result, error});
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
