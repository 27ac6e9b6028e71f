#include "toolkit/shape/operands.h"

#include <algorithm>

#include "toolkit/ir/model.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/tensor/axes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// Keeps the order, and refuses repeats.
std::optional<Dims> NormalizeAxes(std::optional<Dims> axes, int64_t rank) {
  if (!axes || rank < 0) return std::nullopt;
  std::vector<bool> seen(rank);
  for (int64_t& axis : *axes) {
    const auto normal = NormalizeAxis(axis, rank);
    if (!normal || seen[*normal]) return std::nullopt;
    axis = *normal;
    seen[axis] = true;
  }
  return axes;
}

std::optional<Dims> Sorted(std::optional<Dims> axes) {
  if (axes) std::ranges::sort(*axes);
  return axes;
}

std::optional<std::vector<Dim>> SymbolicArgument(const Node& node, std::string_view name, int index,
                                                 ShapeAnalysis& shapes) {
  if (const Dims* ints = node.Ints(name)) return ToShape(*ints);
  return shapes.Of(node.input(index)).elements;
}

// Where a bound of a Slice falls on an axis of `size`, clamped to [lowest, highest].
std::optional<Dim> ResolveBound(const Dim& bound, const Dim& size, const Dim& lowest,
                                const Dim& highest) {
  // Exporters write "to the end" as the largest int32 or int64.
  if (!size.constant() && bound.lowest() >= INT32_MAX) return highest;
  if (!size.constant() && bound.highest() <= -INT32_MAX) return lowest;
  if (bound.lowest() >= 0) return Min(bound, highest);
  if (bound.highest() < 0) return Max(bound + size, lowest);
  // Minus the size is the front, even where that is 0 and so does not count from the end.
  if (bound + size == 0) return Min(0, highest);
  return std::nullopt;
}

void ResolveSlice(const Dim& start, const Dim& end, const Dim& size, SlicedAxis& slice) {
  const bool forward = slice.step > 0;
  // Going backward, ONNX Runtime reads the largest integers as "to the front", unlike the standard.
  if (!forward && end.lowest() >= INT32_MAX) return;
  const Dim last = forward ? size : size - 1;
  slice.start = ResolveBound(start, size, 0, last);
  const auto stop = ResolveBound(end, size, forward ? 0 : -1, last);
  if (!slice.start || !stop) return;
  // Past the end nothing is taken anyway, so the unclamped start serves, and gives a simpler size.
  const Dim span =
      forward
          ? Max(*stop - (start.lowest() >= 0 && start.lowest() < INT32_MAX ? start : *slice.start),
                0)
          : Min(Max(*slice.start - *stop, 0), size);
  const int64_t stride = std::abs(slice.step);
  slice.size = FloorDiv(span + (stride - 1), stride);
}

}  // namespace

std::optional<int64_t> NormalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

std::optional<Dims> IntsArgument(const Node& node, std::string_view name, int index,
                                 ShapeAnalysis& shapes) {
  if (const Dims* ints = node.Ints(name)) return *ints;
  return node.input(index) ? shapes.IntsOf(node.input(index)) : Dims();
}

std::optional<Dims> SqueezedAxes(const Node& node, ShapeAnalysis& shapes) {
  const Facts& in = shapes.Of(node.input(0));
  auto axes = IntsArgument(node, "axes", 1, shapes);
  if (!axes || !in.shape) return std::nullopt;
  if (node.Is("Unsqueeze")) return Sorted(NormalizeAxes(axes, in.rank() + std::ssize(*axes)));
  if (!axes->empty()) return Sorted(NormalizeAxes(axes, in.rank()));
  // Runtimes differ on a list that is given but empty.
  if (node.input(1) || node.Ints("axes")) return std::nullopt;
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (in.dim(axis) == 1) {
      axes->push_back(axis);
    } else if (!NeverEqual(in.dim(axis), 1)) {
      return std::nullopt;
    }
  }
  return axes;
}

std::optional<Dims> ReducedAxes(const Node& node, ShapeAnalysis& shapes) {
  const int rank = shapes.Of(node.input(0)).rank();
  const auto axes = IntsArgument(node, "axes", 1, shapes);
  if (!axes || rank < 0) return std::nullopt;
  if (axes->empty() && node.Int("noop_with_empty_axes", 0) == 0) return AxisRange(0, rank);
  return Sorted(NormalizeAxes(axes, rank));
}

std::optional<Dims> PermutationOf(const Node& node, ShapeAnalysis& shapes) {
  const int rank = shapes.Of(node.input(0)).rank();
  if (const Dims* permutation = node.Ints("perm")) {
    if (rank >= 0 && rank != std::ssize(*permutation)) return std::nullopt;
    return NormalizeAxes(*permutation, std::ssize(*permutation));
  }
  if (rank < 0) return std::nullopt;
  Dims reversed = AxisRange(0, rank);
  std::ranges::reverse(reversed);
  return reversed;
}

std::optional<std::vector<SlicedAxis>> SlicedAxes(const Node& node, ShapeAnalysis& shapes) {
  const Facts& in = shapes.Of(node.input(0));
  const auto starts = SymbolicArgument(node, "starts", 1, shapes);
  const auto ends = SymbolicArgument(node, "ends", 2, shapes);
  auto axes = IntsArgument(node, "axes", 3, shapes);
  auto steps = IntsArgument(node, "steps", 4, shapes);
  if (axes && axes->empty()) {
    if (!starts) return std::nullopt;
    axes = AxisRange(0, std::ssize(*starts));
  }
  axes = NormalizeAxes(std::move(axes), in.rank());
  if (!axes || !steps) return std::nullopt;
  if (steps->empty()) steps->assign(axes->size(), 1);
  if (steps->size() != axes->size() || std::ranges::count(*steps, 0) > 0) return std::nullopt;

  const bool has_bounds =
      starts && ends && starts->size() == axes->size() && ends->size() == axes->size();
  std::vector<SlicedAxis> slices;
  for (size_t i = 0; i < axes->size(); ++i) {
    // No axis is long enough for a longer step to differ.
    constexpr int64_t kLongestStep = int64_t{1} << 56;
    SlicedAxis& slice =
        slices.emplace_back((*axes)[i], std::clamp((*steps)[i], -kLongestStep, kLongestStep));
    if (has_bounds) ResolveSlice((*starts)[i], (*ends)[i], in.dim(slice.axis), slice);
  }
  return slices;
}

std::optional<std::vector<Dim>> PadsOf(const Node& node, ShapeAnalysis& shapes) {
  const int rank = shapes.Of(node.input(0)).rank();
  const auto pads = SymbolicArgument(node, "pads", 1, shapes);
  if (rank < 0 || !pads) return std::nullopt;
  const auto axes =
      node.input(3) ? NormalizeAxes(shapes.IntsOf(node.input(3)), rank) : AxisRange(0, rank);
  if (!axes || pads->size() != 2 * axes->size()) return std::nullopt;
  std::vector<Dim> full(2 * rank);
  for (size_t i = 0; i < axes->size(); ++i) {
    full[(*axes)[i]] = (*pads)[i];
    full[(*axes)[i] + rank] = (*pads)[i + axes->size()];
  }
  return full;
}

int64_t SoftmaxAxis(const Node& node) {
  return node.Int("axis", node.graph().model().opset() < since::kOneAxisSoftmax ? 1 : -1);
}

DataType CastTarget(const Node& node) {
  return node.Is("Cast") ? static_cast<DataType>(node.Int("to", 0)) : DataType::kUndefined;
}

Tensor ValueOfConstant(const Node& node) {
  using Kind = Attribute::Kind;
  if (!node.Is("Constant") || node.attributes().size() != 1) return {};
  const Attribute& value = node.attributes()[0];
  Tensor list;
  if (value.kind == Kind::kTensor) return value.tensors[0].tensor;
  if (value.kind == Kind::kInt || value.kind == Kind::kInts) list = MakeInts(value.ints);
  if (value.kind == Kind::kString || value.kind == Kind::kStrings)
    list = Tensor::FromStrings({std::ssize(value.strings)}, value.strings);
  if (value.kind == Kind::kFloat || value.kind == Kind::kFloats) {
    list = MakeTensor(DataType::kFloat, {std::ssize(value.floats)},
                      {value.floats.begin(), value.floats.end()});
  }
  const bool is_single =
      value.kind == Kind::kInt || value.kind == Kind::kFloat || value.kind == Kind::kString;
  return is_single ? list.Reshaped({}) : list;
}

Tensor FillOf(const Node& node) {
  const Tensor* given = node.TensorAttribute("value");
  return given ? *given : MakeTensor(DataType::kFloat, {1}, {0});
}

bool IsReshaping(const Node& node) { return HasTrait(node, trait::kReshapes); }

}  // namespace onnxmill::internal
