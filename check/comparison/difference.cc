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

}  // namespace onnxmill::internal
