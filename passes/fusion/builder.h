#pragma once

#include <vector>

#include "passes/fusion/fusion.h"

namespace onnxmill::internal {

// A patch that can compute symbolic sizes at run time. If one of them can't be had, the steps that
// need it do nothing useful, and Finish declines. Its reshapes are for tensors that are not empty,
// as the operands of attention kernels are.
class Builder {
 public:
  Builder(const Node& root, FusionContext& context) : context(context), root_(root) {}

  Patch patch;
  FusionContext& context;

  // Sizes are read from the shapes of `shared` values or of the model's inputs where possible, so
  // that all layers build the same nodes, and else from those of `local` ones.
  void ReadSizesFrom(std::vector<Value*> shared, const std::vector<Value*>& local);

  Ref Reshape(Ref input, const Shape& from, const Shape& to);
  Ref Transpose(Ref input, Dims permutation);
  // Broadcasts `input` against `to`, and updates `shape`, unless it is that large already.
  Ref Expand(Ref input, Shape& shape, const Shape& to);
  Ref Scalar(DataType type, double value);
  // An int64 vector.
  Ref Sizes(const Shape& sizes);

  // Computes what Shape nodes read of `value` from other values, so that it is not kept for them.
  // Returns false if that can't be done for all.
  bool RedirectShapes(const Value& value);
  bool RedirectShapes(const Value& value, const Shape& shape);

  Rewrite Finish() &&;

 private:
  struct Place {
    Value* value;
    int64_t axis;
    Dim size;
  };

  Ref Read(const Place& place);
  Ref Compute(const Dim& size, size_t place_count);
  Ref TrySizes(const Shape& sizes);

  const Node& root_;
  std::vector<Place> places_;
  size_t shared_count_ = 0;
  bool lacks_size_ = false;
};

// Whether `operand` has more axes than `shape`, or may be longer along one where that has 1. Two
// dynamic sizes are taken to agree; where they don't, the fused operators report an error.
bool Enlarges(const Shape& operand, const Shape& shape);

}  // namespace onnxmill::internal
