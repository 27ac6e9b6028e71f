#pragma once

#include <string>
#include <vector>

#include "check/comparison/difference.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// The error that sound quantization may cause in one step, relative to its result. All 0 for a step
// in float.
struct Allowance {
  double error = 0;
  // The part of it that only makes the result larger or smaller. Rounding has next to none, whereas
  // a wrong scale has nothing else.
  double stretch = 0;

  void Absorb(const Allowance& other);
};

// For a model that is cut at these tensors: the allowance of the step to each of them, by the
// coarsest format in that step.
std::vector<Allowance> QuantizationAllowances(const Model& model,
                                              const std::vector<std::string>& cuts);

// Empty if the stretch is allowed, or the result too short to tell it from noise.
std::string ObjectToStretch(const Difference& difference, const Allowance& allowance);

}  // namespace onnxmill::internal
