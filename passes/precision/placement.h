#pragma once

#include "passes/precision/flow.h"

namespace onnxmill::internal::precision {

enum class Aim {
  // Products and weights go to half precision. Cheap arithmetic does too, unless that adds casts
  // inside the model; what only moves data goes wherever it needs the fewest.
  kMostHalf,
  // The fewest casts, and within that the most in half precision. Keeping every step is among the
  // choices, so the number of casts never rises.
  kFewestCasts,
};

// Keeps those of the remaining steps in float32 that the aim wants there, by a minimum cut.
void PlaceCasts(Flow& flow, Aim aim);

// A Cast from the half type. Its result is to be had in either type, so it can stay as it is.
bool IsUpcast(const Flow& flow, const Step& step);

}  // namespace onnxmill::internal::precision
