#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace onnxmill::internal {

// Of the part of an output that differs most, among those of a smaller scale: see parts.h.
struct PartError {
  double relative = 0;  // In the L2 norm, against the larger of the two sides.
  std::string place;    // "indices 4 to 83 of axis 1".
};

// How an actual output differs from the expected one. The errors cover the elements that are finite
// in both and not padding.
struct Difference {
  double absolute = 0;  // The largest of any element.
  // In the L2 norm; against all zeros, the norm of the error itself. For labels and counts (bool,
  // and integers of 32 bits or more), the share of the elements that differ.
  double relative = 0;
  double cosine = 1;
  int64_t compared = 0;  // Elements.
  int64_t nans = 0;      // In the actual output, as are the infinities.
  int64_t infinities = 0;
  int64_t expected_nans = 0;  // Outside padding.
  // What no tolerance excuses: another shape, or a NaN or infinity on one side only.
  std::string flaw;
  PartError part;
  int64_t undefined = 0;  // Elements that were left out for being so.

  // Keeps the worse of each error, and adds up the counts.
  void Absorb(const Difference& other);
};

// What a difference means for the rows of logits or of embeddings: see rows.h.
struct RowDifference {
  // The share of the rows of logits whose largest is the same class. Absent without such rows.
  std::optional<double> top1_agreement() const;
  // Their mean KL divergence, of the actual from the expected distribution, in nats.
  std::optional<double> kl_divergence() const;
  void Absorb(const RowDifference& other);

  int64_t logit_rows = 0;
  double agreeing_rows = 0;
  double divergence_sum = 0;
  std::optional<double> least_cosine;  // Of any row of embeddings.
};

}  // namespace onnxmill::internal
