// Operators that came to take more: a window, other ranks, further types. A node that stays within
// what the older operator did keeps its operator on the way down, and any other is spelled out.

#include <algorithm>

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// HammingWindow's coefficients before they became attributes, whose defaults are others.
constexpr float kOldAlpha = 25.0f / 46;
constexpr float kOldBeta = 21.0f / 46;

absl::Status DecomposeWindowedAttention(NodeEditor& e) {
  if (e.node.Int("left_window_size", -1) != -1 || e.node.Int("right_window_size", -1) != -1)
    return ByDefinition(e);
  e.node.RemoveAttribute("left_window_size");
  e.node.RemoveAttribute("right_window_size");
  return absl::OkStatus();
}

// Before opset 28 a shift by the type's width or more was undefined, and a runtime may wrap it
// around. A shift by at most the width less one, and then by one more where needed, gives 0.
absl::Status LongShiftDown(NodeEditor& e) {
  const DataType type = e.in(0).type;
  if (!IsInteger(type) || IsSigned(type)) return absl::OkStatus();
  const double longest = BitWidth(type) - 1;
  const auto is_short = [&](double amount) { return amount <= longest; };
  if (const auto amounts = e.NumbersInput(1); amounts && std::ranges::all_of(*amounts, is_short))
    return absl::OkStatus();
  // Runtimes compare few unsigned types.
  Value* amount = AddCast(e, e.input(1), type, DataType::kFloat);
  Value* limit = e.Scalar(DataType::kFloat, longest);
  Value* first = AddCast(e, e.Add({"Min"}, {amount, limit}), DataType::kFloat, type);
  Value* second = AddCast(e, e.Add({"Greater"}, {amount, limit}), DataType::kBool, type);
  e.SetInput(0, e.Add(e.node.operation(), {e.input(0), first}));
  e.SetInput(1, second);
  return absl::OkStatus();
}

// Before opset 28 the remainder of floats had the sign of the dividend, as with fmod = 1. That of a
// floored division has the sign of the divisor, also where it is zero.
absl::Status DecomposeFlooredMod(NodeEditor& e) {
  const DataType type = e.in(0).type;
  if (!IsFloat(type) || e.node.Int("fmod", 0) != 0) return absl::OkStatus();
  Value* rest = e.Add({"Mod", {{"fmod", 1}}}, {e.input(0), e.input(1)});
  Value* sign = e.Add({"Sign"}, {e.input(1)});
  Value* is_opposite = e.Add({"Less"}, {e.Add({"Mul"}, {rest, sign}), e.Scalar(type, 0)});
  Value* floored = e.Add({"Where"}, {is_opposite, e.Add({"Add"}, {rest, e.input(1)}), rest});
  return e.Become({"Mul"}, {e.Add({"Abs"}, {floored}), sign});
}

absl::Status DecomposeCeluOfOtherTypes(NodeEditor& e) {
  const DataType type = e.in(0).type;
  return IsFloat(type) && type != DataType::kFloat ? ByDefinition(e) : absl::OkStatus();
}

absl::Status DecomposeSpaceToDepth(NodeEditor& e) {
  return e.DropAttribute("mode", "DCR").ok() ? absl::OkStatus() : ByDefinition(e);
}

absl::Status DecomposeDilatedConv(NodeEditor& e) {
  return e.DropAttribute("dilation", 1).ok() ? absl::OkStatus() : ByDefinition(e);
}

absl::Status DecomposeNewerLinearAttention(NodeEditor& e) {
  if (e.IsUsed(2) || !e.DropAttribute("v_num_heads", 0).ok()) return ByDefinition(e);
  e.node.TruncateOutputs(2);
  return absl::OkStatus();
}

absl::Status DecomposeBatchedGemm(NodeEditor& e) {
  return e.in(0).rank() == 2 ? absl::OkStatus() : ByDefinition(e);
}

absl::Status HammingWindowUp(NodeEditor& e) {
  e.node.SetAttribute({"alpha", kOldAlpha});
  e.node.SetAttribute({"beta", kOldBeta});
  return absl::OkStatus();
}

absl::Status DecomposeHammingWindow(NodeEditor& e) {
  if (e.node.Float("alpha", 0) != kOldAlpha || e.node.Float("beta", 0) != kOldBeta)
    return ByDefinition(e);
  e.node.RemoveAttribute("alpha");
  e.node.RemoveAttribute("beta");
  return absl::OkStatus();
}

// The Cast is added for an unknown type too, since it may be int32.
absl::Status IndicesToInt64(NodeEditor& e) {
  e.SetInput(1, AddCast(e, e.input(1), e.in(1).type, DataType::kInt64));
  return absl::OkStatus();
}

}  // namespace

void AddWidenedAdapters(std::vector<Adapter>& adapters) {
  const auto add = [&](std::string_view name, int64_t version, Adapt decompose) {
    adapters.push_back({.operators = {name}, .version = version, .decompose = decompose});
  };
  add("Attention", 25, DecomposeWindowedAttention);
  add("Celu", 28, DecomposeCeluOfOtherTypes);
  add("Mod", 28, DecomposeFlooredMod);
  add("SpaceToDepth", 28, DecomposeSpaceToDepth);
  add("CausalConvWithState", 29, DecomposeDilatedConv);
  add("Gemm", 29, DecomposeBatchedGemm);
  add("LinearAttention", 29, DecomposeNewerLinearAttention);
  // The older one takes the variance as a difference of squares, and loses it under a large mean.
  add("MeanVarianceNormalization", 29, ByDefinition);
  adapters.push_back({{"BitShift"}, 28, nullptr, LongShiftDown});
  adapters.push_back({{"HammingWindow"}, 29, HammingWindowUp, nullptr, DecomposeHammingWindow});
  adapters.push_back({{"GatherND", "ScatterND"}, 29, nullptr, IndicesToInt64});
}

}  // namespace onnxmill::internal
