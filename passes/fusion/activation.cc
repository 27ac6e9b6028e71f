// Gelu in its three forms, each x times a gate:
//
//   exact   (1 + erf(x / sqrt 2)) / 2
//   tanh    (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
//   quick   sigmoid(alpha x)
//
// The gate's argument is expanded as a polynomial and the factors are multiplied out, so neither
// their order nor their grouping matters.

#include <array>
#include <cmath>
#include <numbers>

#include "passes/fusion/algebra.h"
#include "passes/fusion/support.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kMaxNodes = 32;

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> Multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// `value` as a polynomial in `x`. Adds the nodes in between to `nodes`.
std::optional<Cubic> Expand(const Value* value, const Value* x, std::vector<const Node*>& nodes) {
  if (value == x) return Cubic{0, 1};
  if (const auto number = ScalarOf(value)) return Cubic{*number};
  const Node* node = value->producer();
  if (!node || !node->IsAnyOf({"Add", "Div", "Mul", "Pow"}) || nodes.size() >= kMaxNodes)
    return std::nullopt;
  nodes.push_back(node);
  auto a = Expand(node->input(0), x, nodes);
  const auto b = a ? Expand(node->input(1), x, nodes) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->Is("Mul")) return Multiply(*a, *b);
  if (node->Is("Add")) {
    for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
    return a;
  }
  const auto number = ScalarOf(node->input(1));
  if (node->Is("Div")) return number ? Multiply(*a, {1 / *number}) : std::nullopt;
  const auto square = number == 2 || number == 3 ? Multiply(*a, *a) : std::nullopt;
  return square && number == 3 ? Multiply(*square, *a) : square;
}

// The value x (slope f(argument) + offset), where f is the root.
struct Gated {
  Value* x = nullptr;
  Value* result = nullptr;
  Cubic argument{};
  double slope = 1;
  double offset = 0;
  std::vector<const Node*> nodes;

  void Scale(double factor) {
    slope *= factor;
    offset *= factor;
  }
};

// Takes `factor`, or the value that it is a multiple of, for x.
bool TakeInput(const Node& root, Value* factor, Gated& gated) {
  if (const auto scaling = ScalingOf(factor->producer())) {
    Gated scaled = gated;
    if (const auto argument = Expand(root.input(0), scaling->operand, scaled.nodes);
        argument && factor->sole_user()) {
      scaled.nodes.push_back(factor->producer());
      scaled.Scale(scaling->number);
      scaled.x = scaling->operand;
      scaled.argument = *argument;
      gated = std::move(scaled);
      return true;
    }
  }
  const auto argument = Expand(root.input(0), factor, gated.nodes);
  gated.x = factor;
  gated.argument = argument.value_or(Cubic{});
  return argument.has_value();
}

// Follows the root's result until it is x (slope f + offset) for the given slope and offset.
Refusal FollowGate(const Node& root, double slope, double offset, FusionContext& context,
                   Gated& gated) {
  gated.nodes = {&root};
  gated.result = root.output();
  while (!gated.x || gated.slope != slope || gated.offset != offset) {
    const Node* user = gated.result->sole_user();
    if (!user || gated.nodes.size() >= 2 * kMaxNodes)
      return Declined{"the gate is used elsewhere, or has other constants",
                      gated.result->producer()};
    if (const auto scaling = ScalingOf(user)) {
      gated.Scale(scaling->number);
    } else if (const auto added = gated.x ? std::nullopt : OffsetOf(user)) {
      gated.offset += added->number;
    } else if (gated.x || !user->Is("Mul")) {
      return Declined{"the gate has other constants, or does not multiply the input", user};
    } else if (!TakeInput(root, OtherOperand(*user, gated.result), gated)) {
      return Declined{"the gate is computed from another value", user};
    }
    gated.nodes.push_back(user);
    gated.result = user->output();
  }
  if (auto refusal = CheckType(gated.x, context)) return refusal;
  return CheckEnclosed(gated.nodes, gated.x, gated.result, context);
}

bool IsGeluArgument(const Cubic& argument, bool is_tanh, DataType type) {
  if (argument[0] != 0 || argument[2] != 0) return false;
  if (!is_tanh) return argument[3] == 0 && IsRounded(argument[1], 1 / std::numbers::sqrt2, type);
  return IsRounded(argument[1], std::sqrt(2 / std::numbers::pi), type) &&
         IsRounded(argument[3] / argument[1], kGeluCubic, type);
}

Rewrite MatchGelu(const Node& root, FusionContext& context) {
  Gated gated;
  if (auto refusal = FollowGate(root, 0.5, 0.5, context, gated)) return *refusal;
  const bool is_tanh = root.Is("Tanh");
  if (!IsGeluArgument(gated.argument, is_tanh, context.facts(gated.x).type))
    return Decline("its argument has other constants than Gelu's");
  const auto gate = is_tanh ? Activation::Gate::kTanh : Activation::Gate::kExact;
  auto operation = context.support.ChooseActivation({gate, gated.x}, context);
  if (!operation) return Decline("Gelu needs opset 20");
  return ReplaceWith(*gated.result->producer(), *std::move(operation), {gated.x});
}

Rewrite MatchQuickGelu(const Node& root, FusionContext& context) {
  Gated gated;
  if (auto refusal = FollowGate(root, 1, 0, context, gated)) return *refusal;
  if (gated.argument != Cubic{0, gated.argument[1]})
    return Decline("its argument is not a multiple of the input");
  const auto alpha = static_cast<float>(gated.argument[1]);
  auto operation =
      context.support.ChooseActivation({Activation::Gate::kQuick, gated.x, alpha}, context);
  if (!operation) return Decline("the target has no such operator");
  return ReplaceWith(*gated.result->producer(), *std::move(operation), {gated.x});
}

}  // namespace

Fusion GeluFusion() { return {{"Erf", "Tanh"}, MatchGelu}; }
Fusion QuickGeluFusion() { return {{"Sigmoid"}, MatchQuickGelu}; }

}  // namespace onnxmill::internal
