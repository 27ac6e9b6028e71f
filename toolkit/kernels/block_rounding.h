#pragma once

#include <cstdint>

#include "toolkit/kernels/linear_algebra.h"

namespace onnxmill::internal::kernels {

struct BlockCodes {
  int bits;
  bool symmetric;        // As in SearchScales.
  bool bfloat16_scales;  // Whether each scale must be exact in that type.
  uint8_t* codes;        // Dense, in the shape of the block, from 0 to 2^bits - 1.
  float* scales;         // One for each column, as is the next.
  uint8_t* zero_points;
};

// Takes each column w of `block`, which has at most kMaxBlockSize rows, and looks for the scale,
// the zero point and the codes whose values q give the least norm of
//
//   transpose(L) * (w - q) + z
//
// where L is the lower triangle of `factor`, and z the same column of `carried`. For each of
// several scales it rounds the rows from the last to the first, each making up for those before it,
// and keeps the best. Replaces the block by w - q.
void RoundBlock(MatrixView block, MatrixView factor, MatrixView carried, const BlockCodes& out);

}  // namespace onnxmill::internal::kernels
