// In float16 the square of 256 overflows, as does the exponential of 12, and an epsilon vanishes.
// That is harmless where the result saturates, as in the tanh of a Gelu, and fatal where it is
// divided by. Following the flow of numbers finds a norm however its exporter spelled it.

#include <algorithm>
#include <cmath>

#include "passes/precision/hazards.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::precision {
namespace {

constexpr double kLargestEpsilon = 1e-3;

enum class State {
  kPlain,
  kStatistic,   // May be far from 1.
  kInverse,     // One over a statistic.
  kNormalized,  // Back in range, and about to get a scale and a bias.
};

bool IsEpsilon(std::optional<double> number) {
  return number && *number != 0 && std::abs(*number) <= kLargestEpsilon;
}

double Exponent(const Step& step) { return NumberIn(step.node->input(1)).value_or(2); }

// It squares, and may sum the squares.
bool Squares(const Step& step) {
  return IsSquare(*step.node) || step.Is({"ReduceL2", "ReduceSumSquare"});
}

bool Opens(const Step& step) {
  if (step.Is({"Add", "Clip", "Max"}))
    return std::ranges::any_of(step.sources, [](auto* it) { return IsEpsilon(NumberIn(it)); }) ||
           IsEpsilon(step.node->Float("min", 0));
  if (step.Is({"Sigmoid"})) return SoleUser(step.node->output(), "Log") != nullptr;
  return Squares(step) || step.Is({"CumProd", "CumSum", "Exp", "Expm1", "ReduceL1", "ReduceProd",
                                   "ReduceSum", "Softmax"});
}

bool Closes(const Step& step) {
  return step.Is({"Div", "Log", "Log1p", "Reciprocal", "Sqrt"}) ||
         (step.Is({"Pow"}) && Exponent(step) < 1);
}

class Statistics {
 public:
  Statistics(Flow& flow, const Origins& origins)
      : flow_(flow), origins_(origins), states_(flow, State::kPlain), is_closed_(flow, false) {}

  ValueTable<bool> Run() {
    flow_.Forward(states_, [&](Step& step) { Advance(step); });
    flow_.Backward(is_closed_, [&](Step& step) { KeepIfClosed(step); });
    ValueTable<bool> is_statistic(flow_, false);
    for (const Step& step : flow_.steps()) {
      for (const Value* result : step.results)
        is_statistic[result] =
            states_[result] == State::kStatistic || states_[result] == State::kInverse;
    }
    return is_statistic;
  }

 private:
  bool IsConstant(const Value* value) const { return origins_[value] == Origin::kConstants; }

  bool Reads(const Step& step, State state) const {
    return std::ranges::any_of(step.sources, [&](auto* it) { return states_[it] == state; });
  }

  // Whether every operand is in that state, or constant.
  bool ReadsOnly(const Step& step, State state) const {
    return std::ranges::all_of(step.sources,
                               [&](auto* it) { return states_[it] == state || IsConstant(it); });
  }

  // As where a filter bank sums a power spectrum, or attention pools squares into a variance.
  bool SumsStatistic(const Step& step) const {
    if (!step.Has(trait::kProduct) || !Reads(step, State::kStatistic)) return false;
    return std::ranges::any_of(step.sources, [&](const Value* it) {
      const Step* writer = flow_.Writer(*it);
      return it->constant() || (writer && Squares(*writer));
    });
  }

  bool MultipliesByCount(const Step& step) const {
    const auto is_count = [&](const Value* it) { return origins_[it] == Origin::kCounts; };
    return step.Is({"Mul"}) && std::ranges::count_if(step.sources, is_count) == 1;
  }

  State AfterClosing(const Step& step) const {
    if (step.Is({"Log", "Log1p"})) return State::kPlain;
    if (step.Is({"Reciprocal"}) || (step.Is({"Pow"}) && Exponent(step) < 0)) return State::kInverse;
    if (!step.Is({"Div"}) || IsConstant(step.node->input(1))) return State::kStatistic;
    return IsConstant(step.node->input(0)) ? State::kInverse : State::kNormalized;
  }

  void Advance(Step& step) {
    if (step.kind == Step::Kind::kInterface) return;
    const bool passes_on = step.role == Role::kMoves || step.role == Role::kLight;
    State state = State::kPlain;
    if (Closes(step) && Reads(step, State::kStatistic)) {
      step.Keep(Reason::kStatistics);
      state = AfterClosing(step);
    } else if (passes_on && Reads(step, State::kInverse)) {
      step.Keep(Reason::kStatistics);
      const bool is_applied = step.role != Role::kMoves && !ReadsOnly(step, State::kInverse);
      state = is_applied ? State::kNormalized : State::kInverse;
    } else if (Opens(step) || SumsStatistic(step) || MultipliesByCount(step)) {
      state = State::kStatistic;
    } else if (passes_on && Reads(step, State::kStatistic)) {
      // Added to other data, as on a residual path, it is data again.
      if (!step.Is({"Add", "Sub", "Sum"}) || ReadsOnly(step, State::kStatistic))
        state = State::kStatistic;
    } else if (step.Is({"Add", "Mul"}) && Reads(step, State::kNormalized) &&
               std::ranges::any_of(step.sources, [&](auto* it) { return IsConstant(it); })) {
      step.Keep(Reason::kStatistics);
      if (step.Is({"Mul"})) state = State::kNormalized;
    }
    for (const Value* result : step.results) {
      if (states_[result] == State::kPlain) states_[result] = state;
    }
  }

  // The mean that is taken off before squaring.
  static bool Centres(const Step& step) {
    return step.Is({"ReduceMean"}) ||
           (step.Is({"Sub"}) && Producer(step.node->input(1), "ReduceMean"));
  }

  void KeepIfClosed(Step& step) {
    const auto is_closed = [&](const Value* it) { return is_closed_[it]; };
    const bool closes = Closes(step) && Reads(step, State::kStatistic);
    if (!closes && std::ranges::none_of(step.results, is_closed)) return;
    if (!closes && states_[step.results[0]] != State::kStatistic && !Centres(step)) return;
    step.Keep(Reason::kStatistics);
    for (const Value* source : step.sources) {
      const bool may_be_centring = Squares(step) || step.Is({"Sub"});
      if (may_be_centring || states_[source] == State::kStatistic) is_closed_[source] = true;
    }
  }

  Flow& flow_;
  const Origins& origins_;
  ValueTable<State> states_;
  // Leads to the step that brings a statistic back into range.
  ValueTable<bool> is_closed_;
};

}  // namespace

ValueTable<bool> KeepStatistics(Flow& flow, const Origins& origins) {
  return Statistics(flow, origins).Run();
}

}  // namespace onnxmill::internal::precision
