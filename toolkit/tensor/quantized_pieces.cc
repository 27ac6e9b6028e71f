#include "toolkit/tensor/quantized_pieces.h"

#include <algorithm>
#include <utility>

namespace onnxmill::internal {

Pieces::Pieces(const Tensor& matrix, Box box, int64_t row_step, int64_t elements)
    : box_(std::move(box)) {
  constexpr int64_t kLeastColumns = 16;  // Columns are the kernels' lanes.
  elements = std::clamp(elements, row_step * kLeastColumns, kMaxPieceElements);
  const int64_t height = DivideUp(box_.extent[0], row_step) * row_step;
  const bool columns_are_contiguous = matrix.storage_order()[0] == 1;
  const int64_t width = elements / (columns_are_contiguous ? height : row_step);
  columns_ = std::min(box_.extent[1], std::max(width - width % kLeastColumns, kLeastColumns));
  rows_ = elements / columns_ / row_step * row_step;
  across_ = DivideUp(box_.extent[1], columns_);
}

Box Pieces::operator[](int64_t index) const {
  const int64_t row = index / across_ * rows_;
  const int64_t column = index % across_ * columns_;
  return {{box_.start[0] + row, box_.start[1] + column},
          {std::min(rows_, box_.extent[0] - row), std::min(columns_, box_.extent[1] - column)}};
}

Box BlocksOf(const Box& box, int64_t block_size) {
  const int64_t first = box.start[0] / block_size;
  const int64_t end = DivideUp(box.start[0] + box.extent[0], block_size);
  return {{first, box.start[1]}, {end - first, box.extent[1]}};
}

}  // namespace onnxmill::internal
