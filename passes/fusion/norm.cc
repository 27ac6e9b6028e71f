// Layer and RMS normalization over trailing axes:
//
//   d = x - mean(x) for a layer norm, d = x for an RMS norm
//   y = d / sqrt(mean(d^2) + epsilon) * scale + bias
//
// The fused operators compute in float32, so a pair of casts around a norm in half precision goes
// too. A scale or a bias that they can't take stays behind them as a node of its own.

#include <algorithm>
#include <cmath>

#include "passes/fusion/algebra.h"
#include "passes/fusion/support.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

struct Norm {
  Value* input = nullptr;
  Value* mean = nullptr;       // Null for an RMS norm.
  Value* deviation = nullptr;  // d.
  int64_t axis_count = 0;
  double epsilon = 0;
  Value* scale = nullptr;
  Value* bias = nullptr;
  Value* result = nullptr;
  std::vector<const Node*> nodes;

  void Extend(const Node* node) {
    nodes.push_back(node);
    result = node->output();
  }
};

// A ReduceMean, or a ReduceSum and its factor.
struct Mean {
  const Node* reduce;
  const Node* scaling;
};

std::optional<Mean> MeanOf(const Value* value) {
  if (const Node* mean = Producer(value, "ReduceMean")) return Mean{mean, nullptr};
  const auto scaling = ScalingOf(value->producer());
  const Node* sum = scaling ? Producer(scaling->operand, "ReduceSum") : nullptr;
  return sum ? std::optional(Mean{sum, value->producer()}) : std::nullopt;
}

// The number of axes that the node reduces, if they are the last ones; else 0.
int64_t TrailingAxes(const Node& reduce, MatchContext& context) {
  const int rank = context.facts(reduce.input(0)).rank();
  if (rank < 0) return IntsArgument(reduce, "axes", 1, context.shapes) == Dims{-1} ? 1 : 0;
  const auto axes = ReducedAxes(reduce, context.shapes);
  return axes && !axes->empty() && axes->front() == rank - std::ssize(*axes) ? std::ssize(*axes)
                                                                             : 0;
}

Refusal TakeMean(const Mean& mean, MatchContext& context, Norm& norm) {
  const int64_t count = TrailingAxes(*mean.reduce, context);
  if (count == 0) return Declined{"the mean is not over the last axes", mean.reduce};
  if (norm.axis_count != 0 && count != norm.axis_count)
    return Declined{"the two means are over different axes", mean.reduce};
  if (mean.reduce->Int("keepdims", 1) == 0) return Declined{"the mean drops its axes", mean.reduce};
  norm.axis_count = count;
  norm.nodes.push_back(mean.reduce);
  if (!mean.scaling) return std::nullopt;
  const Facts& summed = context.facts(mean.reduce->input(0));
  const auto size =
      summed.shape ? Product(*summed.shape, summed.rank() - count).constant() : std::nullopt;
  if (!size || !IsRounded(ScalingOf(mean.scaling)->number * *size, 1, summed.type))
    return Declined{"the sum is not divided by the number of its terms", mean.scaling};
  norm.nodes.push_back(mean.scaling);
  return std::nullopt;
}

// The mean under the root, if the node takes one.
std::optional<Mean> MeanUnder(const Node& root) {
  const auto power = PowerOf(&root);
  if (!power || std::abs(power->number) != 0.5) return std::nullopt;
  const auto offset = OffsetOf(power->operand->producer());
  return MeanOf(offset ? offset->operand : power->operand);
}

// From the root back to the input.
Refusal MatchVariance(const Node& root, MatchContext& context, Norm& norm) {
  const auto variance = MeanUnder(root);
  if (!variance) return Declined{"it is not the root of a mean"};
  const Node* under = PowerOf(&root)->operand->producer();
  if (const auto offset = OffsetOf(under)) {
    if (offset->number < 0) return Declined{"epsilon is negative", under};
    norm.epsilon = offset->number;
    norm.nodes.push_back(under);
  }
  if (auto refusal = TakeMean(*variance, context, norm)) return refusal;
  const Node* square = variance->reduce->input(0)->producer();
  const auto power = PowerOf(square);
  if (!power || power->number != 2) return Declined{"the mean is not of squares", variance->reduce};
  norm.nodes.push_back(square);
  norm.input = norm.deviation = power->operand;

  const Node* difference = Producer(norm.deviation, "Sub");
  const auto mean = difference ? MeanOf(difference->input(1)) : std::nullopt;
  if (!mean || mean->reduce->input(0) != difference->input(0)) return std::nullopt;
  norm.input = difference->input(0);
  norm.mean = difference->input(1);
  norm.nodes.push_back(difference);
  return TakeMean(*mean, context, norm);
}

// Whether `value` has one element for each normalized position, and adds no axis to the input.
bool IsParameter(const Value* value, const Norm& norm, MatchContext& context) {
  const Facts& input = context.facts(norm.input);
  const auto dims = context.facts(value).dims();
  if (!dims || std::ssize(*dims) < norm.axis_count ||
      std::ssize(*dims) > std::max<int64_t>(input.rank(), 1)) {
    return false;
  }
  if (!value->constant() && std::ssize(*dims) != norm.axis_count) return false;
  for (int64_t back = 1; back <= std::ssize(*dims); ++back) {
    const int64_t size = dims->end()[-back];
    // Where the input's size is not known, it is the parameter's, or the parameter broadcasts.
    const auto wanted = back > norm.axis_count ? 1
                        : input.shape          ? input.dim(-back).constant()
                                               : std::nullopt;
    if (wanted ? size != *wanted : size <= 1) return false;
  }
  return true;
}

// The parameter that the result's only user, an `op_type`, combines it with.
Value* TakeParameter(std::string_view op_type, MatchContext& context, Norm& norm) {
  const Node* user = SoleUser(norm.result, op_type);
  Value* parameter = user ? OtherOperand(*user, norm.result) : nullptr;
  if (!parameter || !IsParameter(parameter, norm, context)) return nullptr;
  norm.Extend(user);
  return parameter;
}

// TensorFlow's x * f + (bias - mean * f), where f is the result so far.
bool TakeDistributedForm(MatchContext& context, Norm& norm) {
  const auto product_with = [&](const Value* operand) -> const Node* {
    for (const Use& use : norm.result->uses()) {
      if (use.node->Is("Mul") && use.node->input(1 - use.index) == operand) return use.node;
    }
    return nullptr;
  };
  const Node* scaled = product_with(norm.input);
  const Node* shift = norm.mean ? product_with(norm.mean) : nullptr;
  const Node* offset = shift ? SoleUser(shift->output(), "Sub") : nullptr;
  const Node* sum = scaled ? SoleUser(scaled->output(), "Add") : nullptr;
  if (!offset || !sum || OtherOperand(*sum, scaled->output()) != offset->output() ||
      !IsParameter(offset->input(0), norm, context)) {
    return false;
  }
  norm.bias = offset->input(0);
  norm.nodes.insert(norm.nodes.end(), {scaled, shift, offset});
  norm.Extend(sum);
  return true;
}

// The result so far, the root or its inverse, is applied to d or to scale * d.
Refusal TakeDivision(bool is_inverse, MatchContext& context, Norm& norm) {
  const Node* user = norm.result->sole_user();
  if (!user) return Declined{"an intermediate result is used elsewhere", norm.result->producer()};
  Declined refusal{"the root does not divide the value that it was computed from", user};
  if (is_inverse ? !user->Is("Mul") : !user->Is("Div") || user->input(1) != norm.result)
    return refusal;
  if (const Value* divided = OtherOperand(*user, norm.result); divided != norm.deviation) {
    const Node* scaled = Producer(divided, "Mul");
    const auto pair = FindOperand(scaled, [&](const Value* it) { return it == norm.deviation; });
    if (!pair || norm.scale || !IsParameter(pair.other, norm, context)) return refusal;
    norm.scale = pair.other;
    norm.nodes.push_back(scaled);
  }
  norm.Extend(user);
  return std::nullopt;
}

// A cast from float16 before the norm, and the one back after it. The CPU has no bfloat16 norm.
void TakeCasts(MatchContext& context, Norm& norm) {
  const Node* widening = Producer(norm.input, "Cast");
  const Node* narrowing = SoleUser(norm.result, "Cast");
  if (!widening || !narrowing) return;
  const DataType outer = context.facts(widening->input(0)).type;
  if (outer != DataType::kFloat16 || context.facts(narrowing->output()).type != outer) return;
  norm.input = widening->input(0);
  norm.Extend(narrowing);
}

// From the root on to the result.
Refusal MatchResult(const Node& root, MatchContext& context, Norm& norm) {
  norm.Extend(&root);
  bool is_inverse = PowerOf(&root)->number < 0;
  if (const auto power = PowerOf(norm.result->sole_user()); power && power->number == -1) {
    norm.Extend(norm.result->sole_user());
    is_inverse = !is_inverse;
  }
  if (is_inverse) {
    norm.scale = TakeParameter("Mul", context, norm);
    if (TakeDistributedForm(context, norm)) return std::nullopt;
  }
  if (auto refusal = TakeDivision(is_inverse, context, norm)) return refusal;
  if (!norm.scale) TakeCasts(context, norm);
  if (!norm.scale) norm.scale = TakeParameter("Mul", context, norm);
  if (norm.mean) norm.bias = TakeParameter("Add", context, norm);
  return std::nullopt;
}

// Without the unit axes that lead it.
Ref AddParameter(Value* value, int64_t axis_count, Patch& patch) {
  const Tensor* tensor = ConstantOf(value);
  if (!tensor || tensor->rank() == axis_count) return value;
  return patch.Constant(tensor->Reshaped({tensor->dims().end() - axis_count, tensor->dims().end()}),
                        value->name());
}

Ref AddUnitScale(const Norm& norm, MatchContext& context, Patch& patch) {
  constexpr int64_t kMaxElements = 1 << 16;
  const Facts& input = context.facts(norm.input);
  const auto dims = input.shape ? ToDims({input.shape->end() - norm.axis_count, input.shape->end()})
                                : std::nullopt;
  const int64_t count = dims ? CheckedElementCount(*dims).value_or(0) : 0;
  if (count == 0 || count > kMaxElements) return {};
  return patch.Constant(MakeTensor(input.type, *dims, std::vector<double>(count, 1)), "ones");
}

std::optional<Operation> ChooseOperator(const Norm& norm, FusionContext& context) {
  if (!norm.mean) return context.support.ChooseRmsNorm(context);
  if (!context.HasOperator("LayerNormalization", since::kLayerNormalization)) return std::nullopt;
  return Operation{"LayerNormalization"};
}

Rewrite MatchNorm(const Node& root, FusionContext& context) {
  Norm norm;
  if (auto refusal = MatchVariance(root, context, norm)) return *refusal;
  if (auto refusal = MatchResult(root, context, norm)) return *refusal;
  if (auto refusal = CheckType(norm.input, context)) return *refusal;
  if (auto refusal = CheckEnclosed(norm.nodes, norm.input, norm.result, context)) return *refusal;

  Patch patch;
  const Ref scale = norm.scale ? AddParameter(norm.scale, norm.axis_count, patch)
                               : AddUnitScale(norm, context, patch);
  if (!scale) return Decline("it has no scale, and the normalized axes have no small fixed size");
  const Ref bias = AddParameter(norm.bias, norm.axis_count, patch);
  std::optional<Operation> operation = ChooseOperator(norm, context);
  if (!operation)
    return Decline(norm.mean ? "LayerNormalization needs opset 17"
                             : "RMSNormalization needs opset 23");
  operation->attributes.emplace_back("axis", -norm.axis_count);
  operation->attributes.emplace_back("epsilon", static_cast<float>(norm.epsilon));
  return ReplaceWith(*norm.result->producer(), *std::move(operation), {norm.input, scale, bias},
                     std::move(patch));
}

}  // namespace

bool LooksLikeNorm(const Node& node) {
  if (MeanUnder(node)) return true;
  // A variance with Bessel's correction is a mean times one size and divided by another.
  const Node* under = node.Is("Sqrt") ? node.input(0)->producer() : nullptr;
  for (int step = 0; under && under->IsAnyOf({"Add", "Div", "Mul"}) && step < 3; ++step)
    under = under->input(0)->producer();
  return under && under->Is("ReduceMean");
}

Fusion NormFusion() { return {{"Pow", "Sqrt"}, MatchNorm}; }

}  // namespace onnxmill::internal
