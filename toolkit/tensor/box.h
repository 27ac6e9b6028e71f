#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal {

// A rectangular part of a tensor. In memory its elements lie densely, in row-major order.
struct Box {
  Dims start;
  Dims extent;

  static Box Whole(const Dims& dims) { return {Dims(dims.size(), 0), dims}; }
  int64_t element_count() const { return ElementCount(extent); }
};

// Row-major strides, in elements.
Dims Strides(const Dims& dims);

// Visits, in order, the longest runs of `box` that are contiguous in a row-major tensor of `dims`.
// `position` is the run's first element in the tensor. All runs have the same length.
absl::Status ForEachRun(const Box& box, const Dims& dims,
                        absl::FunctionRef<absl::Status(int64_t position, int64_t length)> visit);

// The reverse: visits, in order, at most 2 * rank boxes that make up one run.
absl::Status ForEachBoxOfRun(int64_t position, int64_t length, const Dims& dims,
                             absl::FunctionRef<absl::Status(const Box&)> visit);

// Visits every index within `extent` in row-major order, as its dot product with `strides`.
void ForEachOffset(const Dims& extent, const Dims& strides, absl::FunctionRef<void(int64_t)> visit);

}  // namespace onnxmill::internal
