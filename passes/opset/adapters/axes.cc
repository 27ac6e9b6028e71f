// What axes and indices mean. Opset 11 let them count from the end, and opset 13 made Softmax and
// its kin work along one axis, where they had spanned all axes from that one on.

#include "toolkit/tensor/axes.h"

#include <algorithm>
#include <cmath>

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

bool HasNegative(const Dims& values) {
  return std::ranges::any_of(values, [](int64_t value) { return value < 0; });
}

// `rank` is negative if it is unknown.
absl::StatusOr<Dims> FromTheFront(Dims axes, int64_t rank) {
  if (rank < 0 && HasNegative(axes))
    return ModelError("it counts axes from the end of a tensor whose rank is not known");
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

absl::Status NormalizeAxes(NodeEditor& e, int64_t rank) {
  for (Attribute& attribute : e.node.operation().attributes) {
    if (attribute.name != "axis" && attribute.name != "axes") continue;
    MILL_ASSIGN_OR_RETURN(attribute.ints, FromTheFront(attribute.ints, rank));
  }
  return absl::OkStatus();
}

absl::Status InputAxesDown(NodeEditor& e) { return NormalizeAxes(e, e.in(0).rank()); }
absl::Status OutputAxesDown(NodeEditor& e) { return NormalizeAxes(e, e.out(0).rank()); }

// For these two the last axis always was the default.
absl::Status LastByDefaultDown(NodeEditor& e) {
  if (e.node.Int("axis", -1) == -1) e.node.RemoveAttribute("axis");
  return OutputAxesDown(e);
}

absl::Status SliceAxesDown(NodeEditor& e) {
  const std::optional<Dims> axes = e.IntsInput(3);
  if (!axes || !HasNegative(*axes)) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const Dims normal, FromTheFront(*axes, e.in(0).rank()));
  e.SetInput(3, e.Constant(MakeIntTensor(e.in(3).type, {std::ssize(normal)}, normal)));
  return absl::OkStatus();
}

absl::Status ScanAxesDown(NodeEditor& e) {
  for (const std::string_view name : {"scan_input_axes", "scan_output_axes"}) {
    if (e.node.Ints(name) && HasNegative(*e.node.Ints(name)))
      return ModelError("its ", name, " count from the end");
  }
  return absl::OkStatus();
}

// Indices that are computed at run time stay as they are.
absl::Status NegativeIndicesDown(NodeEditor& e) {
  std::optional<Dims> indices = e.IntsInput(1);
  if (!indices || !HasNegative(*indices)) return absl::OkStatus();
  const DataType type = e.in(1).type;
  const Dims dims = e.in(1).dims().value_or(Dims{std::ssize(*indices)});
  const int64_t axis = e.node.Int("axis", 0);
  if (axis < e.in(0).rank() && e.in(0).dim(axis).constant()) {
    for (int64_t& index : *indices) index += index < 0 ? *e.in(0).dim(axis).constant() : 0;
    e.SetInput(1, e.Constant(MakeIntTensor(type, dims, *indices)));
    return absl::OkStatus();
  }
  for (int64_t& index : *indices) index = index < 0;
  Value* size = AddCast(e, e.AddSizeOf(0, axis), DataType::kInt64, type);
  Value* offsets = e.Add({"Mul"}, {e.Constant(MakeIntTensor(type, dims, *indices)), size});
  e.SetInput(1, e.Add({"Add"}, {e.input(1), offsets}));
  return absl::OkStatus();
}

// Constant indices from the end are counted from the front. Those out of range stay out of it.
absl::Status OneHotDown(NodeEditor& e) {
  std::optional<std::vector<double>> indices = e.NumbersInput(0);
  if (!indices || std::ranges::none_of(*indices, [](double index) { return index < 0; }))
    return absl::OkStatus();
  const std::optional<double> size = e.ScalarInput(1);
  const std::optional<Dims> dims = e.in(0).dims();
  if (!size || !dims) return ModelError("it has negative indices, and its depth is not constant");
  const double depth = std::trunc(*size);
  for (double& index : *indices) {
    index = std::trunc(index);
    if (index < 0) index = index + depth >= 0 ? index + depth : depth;
  }
  const DataType type = BitWidth(e.in(0).type) >= 32 ? e.in(0).type : DataType::kInt64;
  e.SetInput(0, e.Constant(MakeTensor(type, *dims, *indices)));
  return absl::OkStatus();
}

// Whether spanning the axes from `axis` on comes to the same as working along it.
bool IsLastInEffect(const Facts& facts, int64_t axis) {
  const std::optional<int64_t> first = NormalizeAxis(axis, facts.rank());
  return axis == -1 || (first && Product(*facts.shape, *first + 1) == 1);
}

absl::Status SoftmaxUp(NodeEditor& e) {
  const int64_t axis = e.node.Int("axis", 1);
  e.node.SetAttribute({"axis", axis});
  if (IsLastInEffect(e.in(0), axis)) return absl::OkStatus();
  Value* rows = e.Add({"Flatten", {{"axis", axis}}}, {e.input(0)});
  Value* result = e.Add({e.node.op_type(), {{"axis", -1}}}, {rows});
  // allowzero keeps an empty tensor's shape. It comes with opset 14, the next step if there is one.
  MILL_RETURN_IF_ERROR(
      e.Become({"Reshape", {{"allowzero", 1}}}, {result, e.Add({"Shape"}, {e.input(0)})}));
  NodeEditor reshape = e.Reopened();
  return e.target() >= 14 ? absl::OkStatus() : DropAllowZero(reshape);
}

absl::Status SoftmaxDown(NodeEditor& e) {
  const int64_t axis = e.node.Int("axis", -1);
  e.node.SetAttribute({"axis", axis});
  if (IsLastInEffect(e.in(0), axis)) return absl::OkStatus();
  const int64_t rank = e.in(0).rank();
  const std::optional<int64_t> place = NormalizeAxis(axis, rank);
  if (!place) return ModelError("the rank of its input is not known");
  Dims order = AxisRange(0, rank);
  std::swap(order[*place], order.back());
  const Operation swap{"Transpose", {{"perm", order}}};
  Value* swapped = e.Add(swap, {e.input(0)});
  return e.Become(swap, {e.Add({e.node.op_type(), {{"axis", rank - 1}}}, {swapped})});
}

}  // namespace

void AddAxisAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(adapters.end(),
                  {
                      {{"ArgMax", "ArgMin", "Compress", "Flatten", "Gather", "Hardmax",
                        "LogSoftmax", "ScatterElements", "Softmax", "Split", "Squeeze"},
                       11,
                       nullptr,
                       InputAxesDown},
                      {StandardOperatorsWith(trait::kReduces), 11, nullptr, InputAxesDown},
                      {{"Concat", "Unsqueeze"}, 11, nullptr, OutputAxesDown},
                      {{"OneHot", "TopK"}, 11, nullptr, LastByDefaultDown},
                      {{"OneHot"}, 11, nullptr, OneHotDown},
                      {{"Slice"}, 11, nullptr, SliceAxesDown},
                      {{"Scan"}, 11, nullptr, ScanAxesDown},
                      {{"Gather", "ScatterElements"}, 11, nullptr, NegativeIndicesDown},
                      {{"Hardmax", "LogSoftmax", "Softmax"}, 13, SoftmaxUp, SoftmaxDown},
                  });
}

}  // namespace onnxmill::internal
