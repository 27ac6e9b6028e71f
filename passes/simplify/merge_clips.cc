// Makes one Clip of a run of Relu, Clip, and Min or Max with a constant. It saves passes over the
// tensor, and leaves no Relu right before a Clip, which a runtime may fail to merge by itself.

#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/simplify/passes.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// min(max(operand, low), high).
struct Clamp {
  Value* operand;
  double low = -kInfinity;
  double high = kInfinity;
  Value* computed_high = nullptr;  // Takes the place of `high`.
};

// What a Clip takes for a bound that is left out. It does clip infinities.
double DefaultBound(DataType type) {
  if (type == DataType::kFloat16) return kLargestFloat16;
  if (type == DataType::kFloat) return std::numeric_limits<float>::max();
  return type == DataType::kDouble ? std::numeric_limits<double>::max() : kInfinity;
}

bool HasClip(DataType type, int64_t opset) {
  if (type == DataType::kFloat) return true;
  return opset >= since::kIntegerClip && (type == DataType::kDouble || type == DataType::kFloat16 ||
                                          (IsInteger(type) && BitWidth(type) != 16));
}

// Nothing for NaN, and for an integer that a double may not hold.
std::optional<double> BoundOf(const Value* value, DataType type) {
  const auto number = ScalarOf(value);
  if (!number || std::isnan(*number) || (IsInteger(type) && std::abs(*number) >= 0x1p53))
    return std::nullopt;
  return number;
}

std::optional<Clamp> ClampOfClip(const Node& node, DataType type) {
  const double widest = DefaultBound(type);
  const auto bound = [&](int index, const char* name, double otherwise) {
    if (node.FindAttribute(name)) return std::optional<double>(node.Float(name, 0));
    return node.input(index) ? BoundOf(node.input(index), type) : otherwise;
  };
  const auto low = bound(1, "min", -widest);
  const auto high = bound(2, "max", widest);
  if (!low) return std::nullopt;
  return Clamp{node.input(0), *low, high.value_or(kInfinity), high ? nullptr : node.input(2)};
}

std::optional<Clamp> ClampOf(const Node* node, DataType type, MatchContext& context) {
  if (!node) return std::nullopt;
  if (node->Is("Relu")) return Clamp{node->input(0), 0};
  if (node->Is("Clip")) return ClampOfClip(*node, type);
  const OperandPair pair =
      node->IsAnyOf({"Max", "Min"}) ? FindConstantOperand(node) : OperandPair();
  const auto bound = BoundOf(pair.found, type);
  if (!bound || !BroadcastsInto(context.facts(pair.found), context.facts(pair.other)))
    return std::nullopt;
  return node->Is("Max") ? Clamp{pair.other, *bound} : Clamp{pair.other, -kInfinity, *bound};
}

Rewrite AddClip(const Node& node, const Clamp& clamp, DataType type, int64_t opset) {
  if (opset < since::kClipInputs) {
    const auto [low, high] = std::pair<float, float>(clamp.low, clamp.high);
    return ReplaceWith(node, {"Clip", {{"min", low}, {"max", high}}}, {clamp.operand});
  }
  Patch patch;
  const auto bound = [&](double number, double implied) {
    return number == implied ? Ref() : patch.Constant(MakeScalar(type, number), "bound");
  };
  std::vector<Ref> inputs = {
      clamp.operand, bound(clamp.low, -DefaultBound(type)),
      clamp.computed_high ? clamp.computed_high : bound(clamp.high, DefaultBound(type))};
  return ReplaceWith(node, {"Clip"}, std::move(inputs), std::move(patch));
}

Rewrite MatchClamps(const Node& node, MatchContext& context) {
  const DataType type = context.facts(node.output()).type;
  if (!HasClip(type, context.opset)) return Decline("Clip does not take its type");
  const auto outer = ClampOf(&node, type, context);
  const auto inner = outer && outer->operand->sole_user()
                         ? ClampOf(outer->operand->producer(), type, context)
                         : std::nullopt;
  if (!inner || inner->computed_high || (outer->computed_high && inner->high != kInfinity))
    return Decline("it is not the second of two steps with constant bounds");
  const double high = std::min(std::max(inner->high, outer->low), outer->high);
  const double low = std::min(std::max(inner->low, outer->low), high);
  if (!node.Is("Clip") && !IsInteger(type) && (std::isinf(low) || std::isinf(high)))
    return Decline("one side stays unbounded");
  return AddClip(node, {inner->operand, low, high, outer->computed_high}, type, context.opset);
}

}  // namespace

Pass MergeClipsPass() {
  return PatternPass("merge-clips", "Merge runs of Relu, Clip, Min and Max into one Clip",
                     {{{"Clip", "Max", "Min", "Relu"}, MatchClamps}});
}

}  // namespace onnxmill::internal
