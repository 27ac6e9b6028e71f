#pragma once

#include "toolkit/pass/pass.h"

// The accuracy level of MatMulNBits. At level 4, ONNX Runtime's CPU kernel quantizes its input to
// int8 and multiplies in integers. That kernel packs the scales as the model loads, and gives
// garbage if they arrive only later, through a Cast. ONNX Runtime adds such a Cast itself where it
// widens a half-precision node. So the level is safe with scales that are float32 constants, and
// with codes that arrive as late as the scales do:
//
//   MatMulNBits(x, Reshape(codes), Cast<to = float>(scales))
//
// At default settings the runtime folds both into constants, and packs them. With folding off it
// packs neither, and multiplies in float.
namespace onnxmill::internal::ort {

// Whether this is a MatMulNBits at level 4.
bool UsesInt8Kernel(const Node& node);

// Gives a new MatMulNBits level 4, if constant scales of this type allow it.
void RequestInt8Kernel(Operation& product, DataType scales);

// Puts such a Reshape before the constant codes of each MatMulNBits at level 4 whose scales are
// computed, as where a pass has folded it away.
Pass ShieldScalesPass();

// Does what ONNX Runtime's folding does to those two nodes, for a run without it. Returns the
// number of products.
int64_t FoldShieldedOperands(Model& model);
bool HasShieldedOperands(const Node& node);

// Takes level 4 from each MatMulNBits whose scales do not allow it. Returns their number.
int64_t DropUnsafeInt8Kernels(Model& model);

}  // namespace onnxmill::internal::ort
