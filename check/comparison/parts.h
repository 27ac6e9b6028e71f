#pragma once

#include <cstdint>
#include <vector>

#include "check/comparison/difference.h"
#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal {

// Finds the parts of a tensor that are much smaller in scale than the rest, whose errors the norm
// of the whole would hide. A detector's float[1,84,8400] has coordinates of up to 640 at indices 0
// to 3 of axis 1, and scores below 1 at the others: with every score zeroed, the whole is off by
// less than 1%.
//
// Along each axis, the slices are sorted by their root mean square. A new part begins wherever the
// next slice is 16 times smaller.
class PartTally {
 public:
  explicit PartTally(const Dims& dims);

  // `element` is the row-major index, and rises from call to call. Both values are finite.
  void Add(int64_t element, double expected, double actual);
  PartError Worst() const;

 private:
  struct Slice {
    double expected = 0, actual = 0, error = 0;  // Sums of squares.
    int64_t count = 0;
    int64_t zeros = 0;

    double mean_square() const { return expected / static_cast<double>(count); }
  };
  struct Axis {
    int index;
    int64_t stride;
    std::vector<Slice> slices;
    // The slice of the last element, and the first element after its run.
    size_t current = 0;
    int64_t run_end = 0;
  };

  static void FindWorst(const Axis& axis, PartError& worst);

  std::vector<Axis> axes_;
};

}  // namespace onnxmill::internal
