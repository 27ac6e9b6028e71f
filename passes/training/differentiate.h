#pragma once

#include "passes/training/parameters.h"

namespace onnxmill::internal {

inline constexpr char kGradientSuffix[] = "_grad";

// Reverse-mode differentiation of the first output, in standard operators. `parameters` describes
// the last inputs, and must outlive the pass. Each trained one gets an output NAME_grad, unless the
// loss does not depend on it, in which case it is frozen, with a note.
Pass DifferentiatePass(std::vector<Parameter>& parameters);

}  // namespace onnxmill::internal
