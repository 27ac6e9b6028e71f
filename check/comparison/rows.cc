#include "check/comparison/rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/comparison/numbers.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

using Row = std::vector<double>;

// A class that one model rules out and the other does not would make the divergence infinite.
constexpr double kLeastLogProbability = -1000;
// A class that is this much less likely than the likeliest changes no sum.
constexpr double kNegligible = -40;

// The exponentials are most of the work, and float32 is enough for each of them.
double Odds(double below_top) {
  return below_top < kNegligible ? 0 : std::exp(static_cast<float>(below_top));
}

void AddLogits(const Row& expected, const Row& actual, RowDifference& difference) {
  const auto expected_top = std::ranges::max_element(expected);
  const auto actual_top = std::ranges::max_element(actual);
  double expected_total = 0, actual_total = 0, gaps = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double log_p = expected[i] - *expected_top, log_q = actual[i] - *actual_top;
    const double p = Odds(log_p);
    expected_total += p;
    actual_total += Odds(log_q);
    if (p > 0) gaps += p * (log_p - std::max(log_q, kLeastLogProbability));
  }
  // As with a NaN or positive infinity in a row, or nothing but minus infinity.
  if (!std::isfinite(expected_total + actual_total)) return;
  const double divergence = gaps / expected_total + std::log(actual_total / expected_total);
  ++difference.logit_rows;
  difference.divergence_sum += std::max(divergence, 0.0);
  difference.agreeing_rows += expected_top - expected.begin() == actual_top - actual.begin();
}

void AddEmbedding(const Row& expected, const Row& actual, RowDifference& difference) {
  const auto dot = [](const Row& a, const Row& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const double norms = std::sqrt(dot(expected, expected)) * std::sqrt(dot(actual, actual));
  if (!std::isfinite(norms)) return;
  const double cosine = expected == actual ? 1 : norms > 0 ? dot(expected, actual) / norms : 0;
  difference.least_cosine = std::min(difference.least_cosine.value_or(1), cosine);
}

}  // namespace

absl::StatusOr<RowDifference> CompareRows(std::string_view name, const Tensor& expected,
                                          const Tensor& actual, const Type& type,
                                          const Padding& padding) {
  RowDifference difference;
  const bool has_logits = Mentions(name, {"logit"});
  if ((!has_logits && !Mentions(name, {"embed", "hidden_state", "pooler"})) ||
      !IsFloat(expected.type()) || !IsFloat(actual.type()) || expected.dims() != actual.dims() ||
      expected.rank() < 1 || expected.rank() > 3 || expected.dims().back() < 2)
    return difference;
  const PaddedPositions padded = padding.Locate(expected.dims(), type);
  const int64_t width = expected.dims().back();
  for (int64_t first = 0; first < expected.element_count(); first += width) {
    MILL_ASSIGN_OR_RETURN(Row wanted, ReadNumbers(expected, first, width));
    MILL_ASSIGN_OR_RETURN(Row got, ReadNumbers(actual, first, width));
    // The last axis may itself run over positions, as in the start_logits of question answering.
    size_t kept = 0;
    for (int64_t i = 0; i < width; ++i) {
      if (padded.Contains(first + i)) continue;
      wanted[kept] = wanted[i];
      got[kept++] = got[i];
    }
    wanted.resize(kept);
    got.resize(kept);
    if (kept > 0) (has_logits ? AddLogits : AddEmbedding)(wanted, got, difference);
  }
  return difference;
}

}  // namespace onnxmill::internal
