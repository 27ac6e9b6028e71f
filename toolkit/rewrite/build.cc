#include "toolkit/rewrite/build.h"

#include <algorithm>
#include <cmath>
#include <numbers>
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

template <typename T>
T AddWithAxes(OpBuilder<T>& builder, int64_t opset, Operation operation, OperandOf<T> input,
              const Dims& axes) {
  const bool changed_late = operation.type.starts_with("Reduce") && operation.type != "ReduceSum";
  if (opset >= (changed_late ? since::kReductionAxesInput : since::kAxesInput))
    return builder.Add(std::move(operation), {input, builder.Ints(axes)});
  operation.attributes.emplace_back("axes", axes);
  return builder.Add(std::move(operation), {input});
}

template <typename T>
T AddSlice(OpBuilder<T>& builder, int64_t opset, OperandOf<T> input, const Dims& starts,
           const Dims& ends, const Dims& axes, const Dims& steps) {
  if (opset < since::kSliceInputs)
    return builder.Add({"Slice", {{"starts", starts}, {"ends", ends}, {"axes", axes}}}, {input});
  const bool unit_steps = std::ranges::all_of(steps, [](int64_t step) { return step == 1; });
  return builder.Add({"Slice"}, {input, builder.Ints(starts), builder.Ints(ends),
                                 builder.Ints(axes), unit_steps ? T() : builder.Ints(steps)});
}

template <typename T>
std::vector<T> AddSplit(OpBuilder<T>& builder, int64_t opset, OperandOf<T> input, int64_t axis,
                        const Dims& sizes) {
  const std::vector<bool> outputs(sizes.size(), true);
  if (opset < since::kSplitInput)
    return builder.AddWithOutputs({"Split", {{"axis", axis}, {"split", sizes}}}, {input}, outputs);
  return builder.AddWithOutputs({"Split", {{"axis", axis}}}, {input, builder.Ints(sizes)}, outputs);
}

template <typename T>
std::vector<T> AddGeluFactors(OpBuilder<T>& builder, OperandOf<T> x, DataType type,
                              bool uses_tanh) {
  const auto with = [&](const char* op_type, T value, double number) {
    return builder.Add({op_type}, {value, builder.Scalar(type, number)});
  };
  T curve{};
  if (uses_tanh) {
    const T inner = builder.Add({"Add"}, {x, with("Mul", with("Pow", x, 3), kGeluCubic)});
    curve = builder.Add({"Tanh"}, {with("Mul", inner, std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = builder.Add({"Erf"}, {with("Div", x, std::numbers::sqrt2)});
  }
  return {with("Mul", x, 0.5), with("Add", curve, 1)};
}

template std::vector<Ref> AddGeluFactors(OpBuilder<Ref>&, Ref, DataType, bool);
template std::vector<Value*> AddGeluFactors(OpBuilder<Value*>&, Value*, DataType, bool);
template Ref AddWithAxes(OpBuilder<Ref>&, int64_t, Operation, Ref, const Dims&);
template Ref AddSlice(OpBuilder<Ref>&, int64_t, Ref, const Dims&, const Dims&, const Dims&,
                      const Dims&);
template std::vector<Ref> AddSplit(OpBuilder<Ref>&, int64_t, Ref, int64_t, const Dims&);
template Value* AddWithAxes(OpBuilder<Value*>&, int64_t, Operation, Value*, const Dims&);
template Value* AddSlice(OpBuilder<Value*>&, int64_t, Value*, const Dims&, const Dims&, const Dims&,
                         const Dims&);
template std::vector<Value*> AddSplit(OpBuilder<Value*>&, int64_t, Value*, int64_t, const Dims&);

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
