#pragma once

#include "passes/quantize/pairs.h"

// Float32 constants of any size on the grid of an activation. Making a tensor reads nothing.
namespace onnxmill::internal {

// The finest grid for a constant with this range. It holds a single number exactly, as the exponent
// of a Pow must be.
Grid GridOfConstant(const kernels::Range& range, int bits);

// The nearest codes.
Tensor CodesOn(const Grid& grid, const Tensor& constant);

// The elements, held between -limit and limit.
Tensor Limited(const Tensor& constant, float limit);

}  // namespace onnxmill::internal
