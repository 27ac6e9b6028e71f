#pragma once

#include "passes/quantize/lowering.h"
#include "passes/quantize/support.h"
#include "passes/quantize/weights.h"
#include "toolkit/rewrite/patch.h"

// What all forms of a weight that is quantized in blocks share.
namespace onnxmill::internal {

struct BlockOperands {
  Ref codes;
  Ref scales;
  Ref zero_points;  // Omitted for a symmetric weight.
};

// Adds them in the order in which they share one search while they are saved. The scales get the
// weight's type, through a Cast if the scheme stores them narrower.
BlockOperands AddBlockOperands(Patch& patch, const Weight& weight, Tensor codes,
                               const Tensor& scales, Tensor zero_points);

// For a target that has no form of its own.
absl::Status LowerToStandardBlocks(const Weight& weight, const WeightUse& use,
                                   const QuantizeSupport& support, Lowering& lowering);

// The transpose of a matrix.
Tensor Turned(const Tensor& matrix);

}  // namespace onnxmill::internal
