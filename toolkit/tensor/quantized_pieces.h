#pragma once

#include <cstdint>

#include "toolkit/base/rounding.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/tensor.h"

// For the quantizing recipes alone.
namespace onnxmill::internal {

// Pieces of this size stay in the CPU's cache between reading and quantizing.
inline constexpr int64_t kMaxPieceElements = 1 << 18;

// Cuts a box of a matrix into pieces of about `elements`, which are long in the direction in which
// the matrix is stored. Their heights are multiples of `row_step`, but for the last.
class Pieces {
 public:
  Pieces(const Tensor& matrix, Box box, int64_t row_step, int64_t elements);

  int64_t size() const { return DivideUp(box_.extent[0], rows_) * across_; }
  Box operator[](int64_t index) const;

 private:
  Box box_;
  int64_t rows_;
  int64_t columns_;
  int64_t across_;
};

// The blocks that a box of the matrix touches, as a box of the scales.
Box BlocksOf(const Box& box, int64_t block_size);

}  // namespace onnxmill::internal
