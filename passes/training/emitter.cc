#include "passes/training/emitter.h"

#include <numeric>

#include "absl/strings/str_cat.h"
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

void Emitter::Begin(std::string stem, DataType type) {
  stem_ = std::move(stem);
  type_ = IsFloat(type) ? type : DataType::kFloat;
}

std::vector<Value*> Emitter::OpWithOutputs(Operation operation, const std::vector<Value*>& inputs,
                                           int count) {
  Model& model = graph_.model();
  const std::string hint = absl::StrCat(stem_, "/", operation.type);
  Node* node = graph_.AddNode(std::move(operation), inputs);
  node->set_name(model.FreshName(hint));
  for (int i = 0; i < count; ++i) node->AddOutput(model.FreshName(node->name() + "_output"));
  return node->outputs();
}

Value* Emitter::Op(std::string type, const std::vector<Value*>& inputs,
                   std::vector<Attribute> attributes) {
  return OpWithOutputs({std::move(type), std::move(attributes)}, inputs, 1)[0];
}

Value* Emitter::Constant(Tensor tensor) {
  return graph_.AddInitializer(graph_.model().FreshName(stem_ + "/constant"), std::move(tensor));
}

Value* Emitter::Number(double value) { return Constant(MakeScalar(type_, value)); }
Value* Emitter::Int(int64_t value) { return Constant(MakeInts({value}).Reshaped({})); }
Value* Emitter::Ints(const Dims& values) { return Constant(MakeInts(values)); }

Value* Emitter::Filled(Value* shape, double value) {
  return Op("ConstantOfShape", {shape}, {{"value", MakeTensor(type_, {1}, {value})}});
}

Value* Emitter::ShapeOf(Value* value, int64_t start, std::optional<int64_t> end) {
  std::vector<Attribute> attributes;
  if (start != 0) attributes.emplace_back("start", start);
  if (end) attributes.emplace_back("end", *end);
  return Op("Shape", {value}, std::move(attributes));
}

Value* Emitter::SumTo(Value* value, Value* operand) {
  const Facts& from = shapes_.Of(value);
  const Facts& to = shapes_.Of(operand);
  if (const std::optional<Dims> axes = BroadcastAxes(from, to)) {
    Dims added(from.rank() - to.rank());
    std::iota(added.begin(), added.end(), 0);
    if (!added.empty()) value = Op("ReduceSum", {value, Ints(added)}, {{"keepdims", 0}});
    return axes->empty() ? value : Op("ReduceSum", {value, Ints(*axes)});
  }
  Value* shape = ShapeOf(operand);
  Value* added = Sub(ShapeOf(ShapeOf(value)), ShapeOf(shape));
  Value* aligned = Concat({Op("Expand", {Int(1), added}), shape});
  Value* axes = Op("Squeeze", {Op("NonZero", {Op("Equal", {aligned, Int(1)})}), Ints({0})});
  return Reshape(Op("ReduceSum", {value, axes}, {{"noop_with_empty_axes", 1}}), shape);
}

}  // namespace onnxmill::internal
