#pragma once

#include <string>

#include "check/comparison/difference.h"

namespace onnxmill::internal {

// How much an output may differ.
struct Limits {
  // For a part of a smaller scale (check/comparison/parts.h). Sound rounding costs small values
  // more: an error of 0.1 in a logit of -8 is one of 10% in its score.
  double part_tolerance() const;
  // Empty if the difference is acceptable.
  std::string Objection(const Difference& difference) const;
  // Whether all that is objectionable in `difference` is matched by `noise`, which is how the
  // reference differs from itself under another rounding.
  bool IsDrowned(const Difference& difference, const Difference& noise) const;

  double tolerance = 0;
  double absolute_tolerance = 0;
};

}  // namespace onnxmill::internal
