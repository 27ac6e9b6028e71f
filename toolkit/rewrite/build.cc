#include "toolkit/rewrite/build.h"

#include <algorithm>
#include <utility>

#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {
namespace {

// The axes of `longer` that are 1 and without which it is `shorter`.
std::optional<Dims> ExtraUnitAxes(const Shape& longer, const Shape& shorter) {
  Dims axes;
  size_t matched = 0;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(static_cast<int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

Ref AddWithAxes(Patch& patch, int64_t opset, Operation operation, Ref input, const Dims& axes) {
  const bool changed_late = operation.type.starts_with("Reduce") && operation.type != "ReduceSum";
  if (opset >= (changed_late ? since::kReductionAxesInput : since::kAxesInput))
    return patch.Add(std::move(operation), {input, patch.Ints(axes)});
  operation.attributes.emplace_back("axes", axes);
  return patch.Add(std::move(operation), {input});
}

Ref AddSlice(Patch& patch, int64_t opset, Ref input, const Dims& starts, const Dims& ends,
             const Dims& axes, const Dims& steps) {
  if (opset < since::kSliceInputs)
    return patch.Add({"Slice", {{"starts", starts}, {"ends", ends}, {"axes", axes}}}, {input});
  const bool unit_steps = std::ranges::all_of(steps, [](int64_t step) { return step == 1; });
  return patch.Add({"Slice"}, {input, patch.Ints(starts), patch.Ints(ends), patch.Ints(axes),
                               unit_steps ? Ref() : patch.Ints(steps)});
}

std::vector<Ref> AddSplit(Patch& patch, int64_t opset, Ref input, int64_t axis, const Dims& sizes) {
  const std::vector<bool> outputs(sizes.size(), true);
  if (opset < since::kSplitInput)
    return patch.AddWithOutputs({"Split", {{"axis", axis}, {"split", sizes}}}, {input}, outputs);
  return patch.AddWithOutputs({"Split", {{"axis", axis}}}, {input, patch.Ints(sizes)}, outputs);
}

std::optional<Dims> ConstantReshapeTarget(const Facts& from, const Shape& to) {
  Dims target;
  int open = 0;
  bool others_may_be_zero = false;
  for (int axis = 0; axis < std::ssize(to); ++axis) {
    const Dim& size = to[axis];
    if (size.constant() > 0) {
      target.push_back(*size.constant());
    } else if (axis < from.rank() && from.dim(axis) == size) {
      target.push_back(0);
      others_may_be_zero |= size.lowest() <= 0;
    } else {
      target.push_back(-1);
      ++open;
    }
  }
  if (open > 1 || (open == 1 && others_may_be_zero)) return std::nullopt;
  return target;
}

std::optional<Ref> AddReshape(Patch& patch, int64_t opset, Ref input, const Facts& from,
                              const Shape& to) {
  if (from.shape == to) return input;
  if (const auto target = ConstantReshapeTarget(from, to))
    return patch.Add({"Reshape"}, {input, patch.Ints(*target)});
  if (!from.shape) return std::nullopt;
  if (const auto axes = ExtraUnitAxes(to, *from.shape))
    return AddWithAxes(patch, opset, {"Unsqueeze"}, input, *axes);
  if (const auto axes = ExtraUnitAxes(*from.shape, to))
    return AddWithAxes(patch, opset, {"Squeeze"}, input, *axes);
  return std::nullopt;
}

}  // namespace onnxmill::internal
