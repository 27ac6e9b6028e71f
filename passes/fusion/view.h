#pragma once

#include <optional>
#include <vector>

#include "toolkit/rewrite/pattern.h"

namespace onnxmill::internal {

// An index map: where each element of a tensor that is not empty lies in a row-major source. Any
// run of Reshape, Transpose, Squeeze, Unsqueeze, Expand and Tile gives one, whatever its spelling.
// A method that returns false could not express its result, and leaves the view unusable.
class View {
 public:
  // `size` steps of `stride` elements. A stride of 0 repeats.
  struct Run {
    Dim size;
    Dim stride;
  };
  // The slowest first, without runs of size 1.
  using Axis = std::vector<Run>;

  // The source itself.
  explicit View(const Shape& shape);

  // Goes on to the node's output. Any other node than the above must work on each element alone.
  bool Follow(const Node& node, MatchContext& context);
  bool Reshape(const Shape& shape);
  // By the operator's second input, where 0 copies a size and -1 stands for the rest.
  bool ReshapeByTarget(Shape target);
  bool BroadcastTo(const Shape& shape);
  void Transpose(const Dims& permutation);

  Shape shape() const;

  // If each index along the axis stands n times in a row, keeps it once. Returns n, or 1.
  int64_t RemoveRepeats(int axis);
  // Whether the elements come in the source's order, each once.
  bool IsContiguous() const;

 private:
  Axis Flattened() const;

  std::vector<Axis> axes_;
};

// Whether View::Follow gives the node's whole meaning.
bool OnlyMovesElements(const Node& node);

}  // namespace onnxmill::internal
