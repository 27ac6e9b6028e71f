#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/base/resources.h"
#include "toolkit/kernels/linear_algebra.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// Floats that start as zeros. They are aligned alike in every run, which repeatable sums need.
class FloatMatrix {
 public:
  FloatMatrix() = default;
  FloatMatrix(int64_t rows, int64_t columns);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  float* row(int64_t index) const { return data_.get() + index * columns_; }
  kernels::MatrixView Part(int64_t first_row, int64_t rows, int64_t first_column,
                           int64_t columns) const {
    return {row(first_row) + first_column, rows, columns, columns_};
  }
  kernels::MatrixView Whole() const { return Part(0, rows_, 0, columns_); }

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::unique_ptr<float, decltype(&std::free)> data_{nullptr, std::free};
};

// What a product's inputs tell about the errors of its weight. X has a row for each token, as the
// model gives it whose earlier weights are quantized, and F is the same in the float model.
struct InputStatistics {
  int64_t tokens = 0;
  FloatMatrix gram;   // The lower triangle of transpose(X) * X.
  FloatMatrix drift;  // transpose(F - X) * X with the long rows of F - X shortened, or empty.
};

// For `count` of the channels on the last axis, from `first` on. `in_float` is empty, or matches
// `inputs` in length; a pair that differs in shape has no drift. Values that are not finite count
// as 0. The result is the same for any number of threads.
absl::StatusOr<InputStatistics> MeasureInputs(const std::vector<Tensor>& inputs,
                                              const std::vector<Tensor>& in_float, int64_t first,
                                              int64_t count, Resources& resources);

}  // namespace onnxmill::internal
