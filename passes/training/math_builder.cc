#include "passes/training/math_builder.h"

#include "toolkit/tensor/axes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// The axes of `from` along which `to` was broadcast, unless that depends on the run.
std::optional<Dims> BroadcastAxes(const Facts& from, const Facts& to) {
  if (!from.shape || !to.shape) return std::nullopt;
  const int added = from.rank() - to.rank();
  Dims axes;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const Dim& size = to.dim(axis);
    const Dim& broadcast = from.dim(axis + added);
    if (size == broadcast || broadcast == 1 || NeverEqual(size, 1)) continue;
    if (size != 1) return std::nullopt;
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace

void MathBuilder::Begin(const std::string& stem, DataType type) {
  set_prefix(stem + "/");
  type_ = IsFloat(type) ? type : DataType::kFloat;
}

Value* MathBuilder::Filled(Value* shape, double value) {
  return Add({"ConstantOfShape", {{"value", MakeTensor(type_, {1}, {value})}}}, {shape});
}

Value* MathBuilder::ShapeOf(Value* value, int64_t start, std::optional<int64_t> end) {
  std::vector<Attribute> attributes;
  if (start != 0) attributes.emplace_back("start", start);
  if (end) attributes.emplace_back("end", *end);
  return Add({"Shape", std::move(attributes)}, {value});
}

Value* MathBuilder::SumTo(Value* value, Value* operand) {
  const Facts& from = shapes_.Of(value);
  const Facts& to = shapes_.Of(operand);
  if (const std::optional<Dims> axes = BroadcastAxes(from, to)) {
    const Dims added = AxisRange(0, from.rank() - to.rank());
    if (!added.empty()) value = Add({"ReduceSum", {{"keepdims", 0}}}, {value, Ints(added)});
    return axes->empty() ? value : Add({"ReduceSum"}, {value, Ints(*axes)});
  }
  Value* shape = ShapeOf(operand);
  Value* added = Sub(ShapeOf(ShapeOf(value)), ShapeOf(shape));
  Value* aligned = Concat({Add({"Expand"}, {Int(1), added}), shape});
  Value* axes =
      Add({"Squeeze"}, {Add({"NonZero"}, {Add({"Equal"}, {aligned, Int(1)})}), Ints({0})});
  return Reshape(Add({"ReduceSum", {{"noop_with_empty_axes", 1}}}, {value, axes}), shape);
}

}  // namespace onnxmill::internal
