#pragma once

#include <string>

#include "passes/goal.h"
#include "passes/quantize/lowering.h"
#include "passes/quantize/weights.h"

// Uses of int8 weights that need no calibration: a product quantizes its input anew in each run.
namespace onnxmill::internal {

// Why LowerDynamically can't rewrite every use, or "".
std::string DynamicRefusal(const Weight& weight, ShapeAnalysis& shapes);

absl::Status LowerDynamically(const Weight& weight, const WeightUse& use, Target target,
                              Lowering& lowering);

}  // namespace onnxmill::internal
