// Operators whose arguments moved from attributes to inputs. The way down needs them constant.

#include <algorithm>

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/status.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

absl::Status ListToInput(NodeEditor& e, std::string_view name, int index) {
  const Dims* list = e.node.Ints(name);
  if (list && !list->empty()) e.SetInput(index, e.Ints(*list));
  e.node.RemoveAttribute(name);
  return absl::OkStatus();
}

absl::Status ListToAttribute(NodeEditor& e, const std::string& name, int index) {
  if (!e.input(index)) return absl::OkStatus();
  const std::optional<Dims> list = e.IntsInput(index);
  if (!list) return ModelError("its input '", name, "' is not constant");
  if (!list->empty()) e.node.SetAttribute({name, *list});
  e.SetInput(index, nullptr);
  return absl::OkStatus();
}

absl::Status AxesUp(NodeEditor& e) {
  if (e.node.Is("Unsqueeze") && e.node.Ints("axes")->empty()) return e.Yield(e.input(0));
  return ListToInput(e, "axes", 1);
}

absl::Status AxesDown(NodeEditor& e) {
  const bool none_listed = e.input(1) && e.IntsInput(1) == Dims();
  if (none_listed && e.node.Is("Unsqueeze")) return e.Yield(e.input(0));
  // Runtimes disagree on whether an empty list squeezes nothing, or every axis of size 1.
  if (none_listed && e.node.Is("Squeeze")) return ModelError("its list of axes is empty");
  e.KeepInputs(2);
  return ListToAttribute(e, "axes", 1);
}

// A reduction over no axes still applies its steps before and after the sum.
absl::Status ReduceDown(NodeEditor& e) {
  const bool over_nothing =
      e.node.Int("noop_with_empty_axes", 0) != 0 && (!e.input(1) || e.IntsInput(1) == Dims());
  e.node.RemoveAttribute("noop_with_empty_axes");
  if (!over_nothing) return AxesDown(e);
  Value* x = e.input(0);
  if (e.node.IsAnyOf({"ReduceL1", "ReduceL2"})) return e.Become({"Abs"}, {x});
  if (e.node.Is("ReduceSumSquare")) return e.Become({"Mul"}, {x, x});
  return e.Become({e.node.Is("ReduceLogSum") ? "Log" : "Identity"}, {x});
}

absl::Status SliceUp(NodeEditor& e) {
  if (e.node.Ints("starts")->empty()) return e.Yield(e.input(0));
  MILL_RETURN_IF_ERROR(ListToInput(e, "starts", 1));
  MILL_RETURN_IF_ERROR(ListToInput(e, "ends", 2));
  return ListToInput(e, "axes", 3);
}

absl::Status SliceDown(NodeEditor& e) {
  if (e.IntsInput(1) == Dims()) return e.Yield(e.input(0));
  if (e.input(4)) {
    const std::optional<Dims> steps = e.IntsInput(4);
    if (!steps || *steps != Dims(steps->size(), 1)) return ModelError("its steps are not 1");
  }
  e.KeepInputs(4);
  MILL_RETURN_IF_ERROR(ListToAttribute(e, "starts", 1));
  MILL_RETURN_IF_ERROR(ListToAttribute(e, "ends", 2));
  return ListToAttribute(e, "axes", 3);
}

absl::Status SplitSizesUp(NodeEditor& e) { return ListToInput(e, "split", 1); }

absl::Status SplitSizesDown(NodeEditor& e) {
  e.KeepInputs(2);
  return ListToAttribute(e, "split", 1);
}

absl::Status SplitCountUp(NodeEditor& e) {
  if (!e.input(1)) e.node.SetAttribute({"num_outputs", e.node.output_count()});
  return absl::OkStatus();
}

// From opset 18 the last part may be smaller than the others.
absl::Status SplitCountDown(NodeEditor& e) {
  e.node.RemoveAttribute("num_outputs");
  if (e.input(1)) return absl::OkStatus();
  const int64_t count = e.node.output_count();
  const int64_t axis = e.node.Int("axis", 0);
  if (NormalizeAxis(axis, e.in(0).rank())) {
    const Dim& total = e.in(0).dim(axis);
    if (FloorDiv(total, count) * count == total) return absl::OkStatus();
    if (const auto size = total.constant()) {
      const int64_t part = DivideUp(*size, count);
      Dims sizes(count);
      for (int64_t i = 0; i < count; ++i) sizes[i] = std::clamp<int64_t>(*size - i * part, 0, part);
      e.SetInput(1, e.Ints(sizes));
      return absl::OkStatus();
    }
  }
  Value* total = e.AddSizeOf(0, axis);
  Value* part = e.Add({"Div"}, {e.Add({"Add"}, {total, e.Ints({count - 1})}), e.Ints({count})});
  std::vector<Value*> sizes(count, part);
  sizes.back() = e.Add({"Sub"}, {total, e.Add({"Mul"}, {part, e.Ints({count - 1})})});
  e.SetInput(1, e.Add({"Concat", {{"axis", 0}}}, sizes));
  return absl::OkStatus();
}

absl::Status TopKUp(NodeEditor& e) {
  e.SetInput(1, e.Ints({e.node.Int("k", 0)}));
  e.node.RemoveAttribute("k");
  return absl::OkStatus();
}

absl::Status TopKDown(NodeEditor& e) {
  const std::optional<Dims> k = e.IntsInput(1);
  if (!k || k->size() != 1) return ModelError("its input 'K' is not constant");
  e.node.SetAttribute({"k", k->front()});
  e.KeepInputs(1);
  return absl::OkStatus();
}

absl::Status DftUp(NodeEditor& e) {
  e.SetInput(2, e.Constant(MakeInts({e.node.Int("axis", 1)}).Reshaped({})));
  e.node.RemoveAttribute("axis");
  return absl::OkStatus();
}

absl::Status DftDown(NodeEditor& e) {
  if (e.node.Int("inverse", 0) != 0 && e.node.Int("onesided", 0) != 0)
    return ModelError("it is both inverse and one-sided");
  const std::optional<Dims> axis = e.input(2) ? e.IntsInput(2) : Dims{-2};
  if (!axis || axis->size() != 1) return ModelError("its input 'axis' is not constant");
  e.node.SetAttribute(
      {"axis", NormalizeAxis(axis->front(), e.in(0).rank()).value_or(axis->front())});
  e.KeepInputs(2);
  return absl::OkStatus();
}

absl::Status FloatToInput(NodeEditor& e, std::string_view name, int index) {
  if (!e.node.FindAttribute(name)) return absl::OkStatus();
  if (!IsFloat(e.in(0).type)) return ModelError("its input is not known to be a float");
  e.SetInput(index, e.Scalar(e.in(0).type, e.node.Float(name, 0)));
  e.node.RemoveAttribute(name);
  return absl::OkStatus();
}

// The input, if an attribute can hold it exactly.
std::optional<float> FloatInput(const NodeEditor& e, int index) {
  const std::optional<double> value = e.ScalarInput(index);
  if (!value || static_cast<float>(*value) != *value) return std::nullopt;
  return static_cast<float>(*value);
}

absl::Status ClipUp(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(FloatToInput(e, "min", 1));
  return FloatToInput(e, "max", 2);
}

absl::Status ClipDown(NodeEditor& e) {
  const std::optional<float> low = FloatInput(e, 1);
  const std::optional<float> high = FloatInput(e, 2);
  if ((e.input(1) && !low) || (e.input(2) && !high) || (low && high && *low > *high)) {
    Value* x = e.input(1) ? e.Add({"Max"}, {e.input(0), e.input(1)}) : e.input(0);
    return e.Yield(e.input(2) ? e.Add({"Min"}, {x, e.input(2)}) : x);
  }
  if (low) e.node.SetAttribute({"min", *low});
  if (high) e.node.SetAttribute({"max", *high});
  e.KeepInputs(1);
  return absl::OkStatus();
}

absl::Status PadUp(NodeEditor& e) {
  e.SetInput(1, e.Ints(*e.node.Ints("pads")));
  e.node.RemoveAttribute("pads");
  if (e.node.Float("value", 0) == 0) e.node.RemoveAttribute("value");
  return FloatToInput(e, "value", 2);
}

absl::Status PadDown(NodeEditor& e) {
  if (e.IntsInput(1) == Dims()) return e.Yield(e.input(0));
  if (e.input(2) && e.node.String("mode", "constant") == "constant") {
    const std::optional<float> value = FloatInput(e, 2);
    if (!value) return ModelError("its input 'constant_value' is not a constant float");
    e.node.SetAttribute({"value", *value});
  }
  e.KeepInputs(2);
  return ListToAttribute(e, "pads", 1);
}

absl::Status PadAxesDown(NodeEditor& e) {
  e.KeepInputs(3);
  if (!e.input(3)) return absl::OkStatus();
  const std::optional<Dims> axes = e.IntsInput(3);
  const int64_t rank = e.in(0).rank();
  if (!axes || rank < 0) return ModelError("its axes or the rank of its input are not known");
  // Where each of the full pads comes from; the place after the given ones holds a zero.
  const int64_t count = std::ssize(*axes);
  Dims places(2 * rank, 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    const std::optional<int64_t> axis = NormalizeAxis((*axes)[i], rank);
    if (!axis) return ModelError("one of its axes is out of range");
    places[*axis] = i;
    places[*axis + rank] = i + count;
  }
  if (std::optional<Dims> pads = e.IntsInput(1); pads && std::ssize(*pads) == 2 * count) {
    pads->push_back(0);
    for (int64_t& place : places) place = (*pads)[place];
    e.SetInput(1, e.Ints(places));
  } else {
    Value* padded = e.Add({"Concat", {{"axis", 0}}}, {e.input(1), e.Ints({0})});
    e.SetInput(1, e.Add({"Gather"}, {padded, e.Ints(places)}));
  }
  return absl::OkStatus();
}

// Outside training, what the mask holds was not specified before opset 12.
absl::Status DropMask(NodeEditor& e) {
  if (e.IsUsed(1)) return ModelError("its mask is used");
  e.node.TruncateOutputs(1);
  return absl::OkStatus();
}

absl::Status DropoutUp(NodeEditor& e) {
  e.SetInput(1, e.Scalar(DataType::kFloat, e.node.Float("ratio", 0.5F)));
  e.node.RemoveAttribute("ratio");
  return DropMask(e);
}

absl::Status DropoutDown(NodeEditor& e) {
  if (e.input(2) && e.ScalarInput(2) != 0) return ModelError("it may run in training mode");
  if (const auto ratio = e.ScalarInput(1))
    e.node.SetAttribute({"ratio", static_cast<float>(*ratio)});
  e.node.RemoveAttribute("seed");
  e.KeepInputs(1);
  return DropMask(e);
}

}  // namespace

void AddArgumentAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(adapters.end(),
                  {
                      {{"Slice"}, 10, SliceUp, SliceDown},
                      {{"TopK"}, 10, TopKUp, TopKDown},
                      {{"Dropout"}, 10, DropMask, DropMask},
                      {{"Clip"}, 11, ClipUp, ClipDown},
                      {{"Pad"}, 11, PadUp, PadDown},
                      {{"Dropout"}, 12, DropoutUp, DropoutDown},
                      {{"Squeeze", "Unsqueeze"}, 13, AxesUp, AxesDown},
                      {{"ReduceSum"}, 13, AxesUp, ReduceDown},
                      {{"Split"}, 13, SplitSizesUp, SplitSizesDown},
                      {{"Split"}, 18, SplitCountUp, SplitCountDown},
                      {{"Pad"}, 18, nullptr, PadAxesDown},
                      {{"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                        "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSumSquare"},
                       18,
                       AxesUp,
                       ReduceDown},
                      {{"DFT"}, 20, DftUp, DftDown},
                  });
}

}  // namespace onnxmill::internal
