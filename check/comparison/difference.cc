#include "check/comparison/difference.h"

#include <algorithm>

namespace onnxmill::internal {

void Difference::Absorb(const Difference& other) {
  absolute = std::max(absolute, other.absolute);
  relative = std::max(relative, other.relative);
  cosine = std::min(cosine, other.cosine);
  compared += other.compared;
  nans += other.nans;
  infinities += other.infinities;
  expected_nans += other.expected_nans;
  if (flaw.empty()) flaw = other.flaw;
  if (other.part.relative > part.relative) part = other.part;
  undefined += other.undefined;
}

std::optional<double> RowDifference::top1_agreement() const {
  if (logit_rows == 0) return std::nullopt;
  return agreeing_rows / static_cast<double>(logit_rows);
}

std::optional<double> RowDifference::kl_divergence() const {
  if (logit_rows == 0) return std::nullopt;
  return divergence_sum / static_cast<double>(logit_rows);
}

void RowDifference::Absorb(const RowDifference& other) {
  logit_rows += other.logit_rows;
  agreeing_rows += other.agreeing_rows;
  divergence_sum += other.divergence_sum;
  if (other.least_cosine) least_cosine = std::min(least_cosine.value_or(1), *other.least_cosine);
}

}  // namespace onnxmill::internal
