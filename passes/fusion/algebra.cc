#include "passes/fusion/algebra.h"

#include <algorithm>
#include <cmath>

#include "passes/fusion/support.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {
namespace {

std::optional<WithNumber> SplitOffNumber(const Node& node, bool commutes) {
  if (const auto number = ScalarOf(node.input(1))) return WithNumber{node.input(0), *number};
  const auto number = commutes ? ScalarOf(node.input(0)) : std::nullopt;
  return number ? std::optional(WithNumber{node.input(1), *number}) : std::nullopt;
}

}  // namespace

std::optional<WithNumber> ScalingOf(const Node* node) {
  if (!node || !node->IsAnyOf({"Mul", "Div"})) return std::nullopt;
  auto scaling = SplitOffNumber(*node, node->Is("Mul"));
  if (scaling && node->Is("Div")) scaling->number = 1 / scaling->number;
  return scaling;
}

std::optional<WithNumber> OffsetOf(const Node* node) {
  if (!node || !node->IsAnyOf({"Add", "Sub"})) return std::nullopt;
  auto offset = SplitOffNumber(*node, node->Is("Add"));
  if (offset && node->Is("Sub")) offset->number = -offset->number;
  return offset;
}

std::optional<WithNumber> PowerOf(const Node* node) {
  if (!node) return std::nullopt;
  if (node->Is("Pow")) return SplitOffNumber(*node, /*commutes=*/false);
  if (node->Is("Sqrt")) return WithNumber{node->input(0), 0.5};
  if (node->Is("Reciprocal")) return WithNumber{node->input(0), -1};
  if (node->Is("Div") && ScalarOf(node->input(0)) == 1) return WithNumber{node->input(1), -1};
  if (node->Is("Mul") && node->input(0) == node->input(1)) return WithNumber{node->input(0), 2};
  return std::nullopt;
}

bool IsRounded(double written, double exact, DataType type) {
  const double tolerance = type == DataType::kFloat     ? 2e-5
                           : type == DataType::kFloat16 ? 1e-3
                                                        : 8e-3;
  return std::abs(written - exact) <= tolerance * std::abs(exact);
}

Value* OtherOperand(const Node& node, const Value* value) {
  return node.input(node.input(0) == value ? 1 : 0);
}

const Node* SoleReader(const Value* value) {
  const Node* reader = nullptr;
  for (const Use& use : value->uses()) {
    if (use.node->Is("Shape")) continue;
    if (reader || use.node->is_exit()) return nullptr;
    reader = use.node;
  }
  return reader;
}

bool LeadsToSoftmax(const Node& node) {
  constexpr int kMaxSteps = 8;
  const Node* later = &node;
  for (int step = 0; later && later->output() && step < kMaxSteps; ++step) {
    if (later->Is("Softmax")) return true;
    later = SoleReader(later->output());
  }
  return false;
}

std::optional<Biased> BiasOf(const Node* node, MatchContext& context) {
  const OperandPair pair = node && node->Is("Add") ? FindConstantOperand(node) : OperandPair();
  if (!pair || pair.found->constant()->rank() != 1) return std::nullopt;
  const Facts& operand = context.facts(pair.other);
  if (operand.rank() < 1 || operand.dim(-1) != pair.found->constant()->dims()[0])
    return std::nullopt;
  return Biased{pair.other, pair.found};
}

Refusal CheckType(const Value* value, FusionContext& context) {
  if (context.support.ComputesIn(context.facts(value).type)) return std::nullopt;
  return Declined{"the fused operator does not compute in this type", value->producer()};
}

Refusal CheckEnclosed(const std::vector<const Node*>& nodes, const Value* input,
                      const Value* result, MatchContext& context) {
  const int rank = std::max(context.facts(input).rank(), 0);
  for (const Node* node : nodes) {
    const bool broadcasts = node->IsAnyOf({"Add", "Div", "Mul", "Pow", "Sub"});
    for (const Value* operand : node->inputs()) {
      if (broadcasts && ScalarOf(operand) && operand->constant()->rank() > rank)
        return Declined{"a constant adds axes to the result", node};
    }
    if (node->output() == result) continue;
    for (const Use& use : node->output()->uses()) {
      if (std::ranges::find(nodes, use.node) == nodes.end())
        return Declined{"an intermediate result is used elsewhere", node};
    }
  }
  return std::nullopt;
}

}  // namespace onnxmill::internal
