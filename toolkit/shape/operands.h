#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "toolkit/shape/analysis.h"

// The arguments of operators in one form, whichever way an opset passes them. Each function gives
// nothing where an argument is not known or not valid. Axes come back counted from 0.
namespace onnxmill::internal {

std::optional<int64_t> NormalizeAxis(int64_t axis, int64_t rank);

// A list that older opsets pass as attribute `name` and newer ones as input `index`. Empty if the
// node has neither.
std::optional<Dims> IntsArgument(const Node& node, std::string_view name, int index,
                                 ShapeAnalysis& shapes);

// Ascending axes of the input that a Squeeze removes, or of the output that an Unsqueeze adds.
std::optional<Dims> SqueezedAxes(const Node& node, ShapeAnalysis& shapes);

// Ascending axes that a Reduce operator reduces: all by default, none for a no-op.
std::optional<Dims> ReducedAxes(const Node& node, ShapeAnalysis& shapes);

// Of a Transpose.
std::optional<Dims> PermutationOf(const Node& node, ShapeAnalysis& shapes);

// What a Slice takes along one axis: `size` elements, from `start`, `step` apart. Start and size
// are absent where they depend on something unknown.
struct SlicedAxis {
  int64_t axis;
  int64_t step;
  std::optional<Dim> start;
  std::optional<Dim> size;
};
std::optional<std::vector<SlicedAxis>> SlicedAxes(const Node& node, ShapeAnalysis& shapes);

// Of a Pad: what is added before each axis, then after each axis.
std::optional<std::vector<Dim>> PadsOf(const Node& node, ShapeAnalysis& shapes);

// Of a Softmax, LogSoftmax or Hardmax, as written, so it may be negative.
int64_t SoftmaxAxis(const Node& node);

// What a Cast converts to; undefined for any other node.
DataType CastTarget(const Node& node);

// What a Constant node holds. No tensor for a sparse one, or for any other node.
Tensor ValueOfConstant(const Node& node);
// What a ConstantOfShape repeats. A valid one has one element.
Tensor FillOf(const Node& node);

// Reshape, Flatten, Squeeze and Unsqueeze: they keep the elements and their order.
bool IsReshaping(const Node& node);

}  // namespace onnxmill::internal
