#pragma once

#include <string>

#include "passes/quantize/lowering.h"
#include "passes/quantize/support.h"
#include "passes/quantize/weights.h"

// Uses of int8 weights that need no calibration: a product quantizes its input anew in each run.
namespace onnxmill::internal {

// Why LowerDynamically can't rewrite every use, or "".
std::string DynamicRefusal(const Weight& weight, const QuantizeSupport& support,
                           ShapeAnalysis& shapes);

absl::Status LowerDynamically(const Weight& weight, const WeightUse& use,
                              const QuantizeSupport& support, Lowering& lowering);

// The rest are the parts from which a target builds its product.

struct QuantizedInput {
  Ref codes;
  Ref scale;
  Ref zero_point;
};
QuantizedInput AddDynamicQuantize(Patch& patch, Ref input);

// Applies the weight's smoothing factors, if it has any, to what it is multiplied with.
Ref AddSmoothing(Patch& patch, const Weight& weight, Ref floats);

struct Int8Operands {
  Ref codes;
  Ref scales;
  Ref floats;  // The input in float32, smoothed.
};
Int8Operands AddInt8Operands(Patch& patch, const Weight& weight, const WeightUse& use, Ref input);

// input * weight by MatMulInteger, in the weight's type.
Ref AddStandardInt8Product(Patch& patch, const Weight& weight, const WeightUse& use, Ref input);

}  // namespace onnxmill::internal
