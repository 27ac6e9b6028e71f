#include "passes/fusion/view.h"

#include <algorithm>

#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

Dim SizeOf(const View::Axis& axis) {
  Dim size = 1;
  for (const View::Run& run : axis) size = size * run.size;
  return size;
}

}  // namespace

View::View(const Shape& shape) : axes_(shape.size()) {
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) axes_[axis] = {{shape[axis], stride}};
    stride = stride * shape[axis];
  }
}

bool View::Follow(const Node& node, MatchContext& context) {
  if (const auto& target = context.facts(node.input(1)).elements; target && node.Is("Reshape"))
    return ReshapeByTarget(*target);
  const auto& shape = context.facts(node.output()).shape;
  if (!shape) return false;
  if (IsReshaping(node)) return Reshape(*shape);
  if (node.Is("Transpose")) {
    const auto permutation = PermutationOf(node, context.shapes);
    if (!permutation || permutation->size() != axes_.size()) return false;
    Transpose(*permutation);
    return true;
  }
  if (node.Is("Expand")) return BroadcastTo(*shape);
  if (!node.Is("Tile")) return shape->size() == axes_.size();
  const auto repeats = context.shapes.IntsOf(node.input(1));
  if (!repeats || repeats->size() != axes_.size()) return false;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if ((*repeats)[axis] != 1) axes_[axis].insert(axes_[axis].begin(), {(*repeats)[axis], 0});
  }
  return true;
}

// Inferred shapes allow for a computed size of 0, which would copy another. A view has elements,
// so it can take such sizes at their word.
bool View::ReshapeByTarget(Shape target) {
  for (size_t axis = 0; axis < std::min(target.size(), axes_.size()); ++axis) {
    if (target[axis] == 0) target[axis] = SizeOf(axes_[axis]);
  }
  if (const auto open = std::ranges::find(target, Dim(-1)); open != target.end()) {
    *open = 1;
    const auto rest = ExactQuotient(SizeOf(Flattened()), Product(target));
    if (!rest) return false;
    *open = *rest;
  }
  return Reshape(target);
}

// Neighbours that continue each other become one run.
View::Axis View::Flattened() const {
  Axis runs;
  for (const Axis& axis : axes_) {
    for (const Run& run : axis) {
      if (!runs.empty() && runs.back().stride == run.size * run.stride) {
        runs.back() = {runs.back().size * run.size, run.stride};
      } else {
        runs.push_back(run);
      }
    }
  }
  return runs;
}

bool View::Reshape(const Shape& shape) {
  Axis runs = Flattened();
  auto next = runs.begin();
  axes_.assign(shape.size(), {});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Dim missing = shape[axis]; missing != 1;) {
      if (next == runs.end() || missing == 0) return false;
      if (const auto rest = ExactQuotient(missing, next->size)) {
        axes_[axis].push_back(*next++);
        missing = *rest;
      } else if (const auto inner = ExactQuotient(next->size, missing)) {
        axes_[axis].push_back({missing, next->stride * *inner});
        next->size = *inner;
        missing = 1;
      } else {
        return false;
      }
    }
  }
  return next == runs.end();
}

bool View::BroadcastTo(const Shape& shape) {
  if (shape.size() < axes_.size()) return false;
  axes_.insert(axes_.begin(), shape.size() - axes_.size(), Axis());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (SizeOf(axes_[axis]) == shape[axis]) continue;
    if (!axes_[axis].empty()) return false;
    axes_[axis] = {{shape[axis], 0}};
  }
  return true;
}

void View::Transpose(const Dims& permutation) {
  std::vector<Axis> permuted;
  permuted.reserve(permutation.size());
  for (const int64_t axis : permutation) permuted.push_back(std::move(axes_[axis]));
  axes_ = std::move(permuted);
}

Shape View::shape() const {
  Shape sizes;
  for (const Axis& axis : axes_) sizes.push_back(SizeOf(axis));
  return sizes;
}

int64_t View::RemoveRepeats(int axis) {
  Axis& runs = axes_[axis];
  if (runs.empty() || runs.back().stride != 0 || runs.back().size.constant() <= 0) return 1;
  const int64_t repeats = *runs.back().size.constant();
  runs.pop_back();
  return repeats;
}

bool View::IsContiguous() const {
  const Axis runs = Flattened();
  return runs.empty() || (runs.size() == 1 && runs[0].stride == 1);
}

bool OnlyMovesElements(const Node& node) {
  return IsReshaping(node) || node.IsAnyOf({"Expand", "Identity", "Tile", "Transpose"});
}

}  // namespace onnxmill::internal
