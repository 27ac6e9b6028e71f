#pragma once

#include "toolkit/ir/model.h"

// The accuracy level of MatMulNBits. At level 4, ONNX Runtime's CPU kernel quantizes its input to
// int8 and multiplies in integers. That kernel packs the scales as the model loads, and gives
// garbage if they arrive only later, through a Cast. ONNX Runtime adds such a Cast itself where it
// widens a half-precision node. So the level is safe only with scales that are float32 constants.
namespace onnxmill::internal::ort {

// Whether this is a MatMulNBits at level 4.
bool UsesInt8Kernel(const Node& node);

// Gives a new MatMulNBits level 4, if constant scales of this type allow it.
void RequestInt8Kernel(Operation& product, DataType scales);

// Takes level 4 from each MatMulNBits whose scales do not allow it. Returns their number.
int64_t DropUnsafeInt8Kernels(Model& model);

}  // namespace onnxmill::internal::ort
