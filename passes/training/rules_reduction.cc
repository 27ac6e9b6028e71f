// Gradients of reductions, and of the operators built on them: softmax and the norms.

#include <algorithm>

#include "passes/training/losses.h"
#include "passes/training/rule.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/axes.h"

namespace onnxmill::internal {
namespace {

// Gives a reduction's result its axes back, so that it broadcasts against the input.
Value* WithAxes(Backward& b, Value* reduced) {
  if (b.node.Int("keepdims", 1) != 0 || !b.x(1) || b.m.shapes().Of(b.y()).rank() == 0)
    return reduced;
  return b.m.Add({"Unsqueeze"}, {reduced, b.x(1)});
}

Value* Spread(Backward& b, Value* reduced) {
  return b.m.Add({"Expand"}, {WithAxes(b, reduced), b.m.ShapeOf(b.x())});
}

Gradient Mean(Backward& b) {
  MathBuilder& m = b.m;
  Value* results = m.Add({"Max"}, {m.Add({"Size"}, {b.y()}), m.Int(1)});
  return Spread(b, m.Div(b.g(), m.AsNumber(m.Div(m.Add({"Size"}, {b.x()}), results))));
}

// Elements that tie share the gradient.
Gradient ReducedExtreme(Backward& b) {
  MathBuilder& m = b.m;
  Value* wins = m.AsNumber(m.Add({"Equal"}, {b.x(), WithAxes(b, b.y())}));
  Value* winners = m.Add({"ReduceSum", b.node.attributes()}, {wins, b.x(1)});
  return m.Mul(wins, WithAxes(b, m.Div(b.g(), winners)));
}

Gradient L2(Backward& b) {
  MathBuilder& m = b.m;
  Value* factor = m.Masked(m.Add({"Greater"}, {b.y(), m.Number(0)}), m.Div(b.g(), b.y()));
  return m.Mul(b.x(), WithAxes(b, factor));
}

Gradient LogSumExp(Backward& b) {
  return b.m.Mul(WithAxes(b, b.g()), b.m.Add({"Exp"}, {b.m.Sub(b.x(), WithAxes(b, b.y()))}));
}

Value* SumAlongAxis(Backward& b, Value* value) {
  return b.m.Add({"ReduceSum"}, {value, b.m.Ints({b.node.Int("axis", -1)})});
}

Gradient Softmax(Backward& b) {
  MathBuilder& m = b.m;
  Value* y = b.y();
  // A row that is masked entirely is NaN. Where the model guards against that, so must its
  // gradient.
  if (std::ranges::any_of(y->uses(), [](const Use& use) { return use.node->Is("IsNaN"); }))
    y = m.Add({"Where"}, {m.Add({"IsNaN"}, {y}), m.Number(0), y});
  return m.Mul(y, m.Sub(b.g(), SumAlongAxis(b, m.Mul(b.g(), y))));
}

// Cross-entropy picks one class of each row, so the gradient that reaches its LogSoftmax is a few
// numbers scattered over zeros. This finds that ScatterElements.
const Node* SparseGradient(const Backward& b) {
  const Node* copy = Producer(b.g(), "Identity");
  const Node* scatter = Producer(copy ? copy->input(0) : b.g(), "ScatterElements");
  // In a model of the user's, the indices may cover only some of the rows.
  const bool is_of_loss = b.node.name().starts_with(absl::StrCat(kLossName, "/")) && scatter &&
                          scatter->name().starts_with(absl::StrCat(kLossName, "/"));
  return is_of_loss && Producer(scatter->input(0), "ConstantOfShape") ? scatter : nullptr;
}

Gradient LogSoftmax(Backward& b) {
  // This keeps two tensors of the logits' size at a time, where the general form keeps four. Each
  // row's share of the loss is never negative, so share * exp(y) is exp(y + log(share)).
  if (const Node* scatter = SparseGradient(b)) {
    MathBuilder& m = b.m;
    Value* shift = m.Add({"Log"}, {m.Add({"Abs"}, {scatter->input(2)})});
    // Adding a 0 that is made of the loss's own picks has a runtime take those first, and free y.
    for (const Use& use : std::vector(b.y()->uses())) {
      if (!use.node->Is("GatherElements")) continue;
      shift = m.Plus(shift, m.AsNumber(m.Add({"Less"}, {use.node->output(), use.node->output()})));
    }
    return m.Add(scatter->operation(),
                 {m.Add({"Exp"}, {m.Plus(b.y(), shift)}), scatter->input(1), scatter->input(2)});
  }
  return b.m.Sub(b.g(), b.m.Mul(b.m.Add({"Exp"}, {b.y()}), SumAlongAxis(b, b.g())));
}

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, with `scale` ready to broadcast.
struct Norm {
  Dims axes;  // Those that the statistics are taken over, unless they are given.
  Value* scale = nullptr;
  Value* mean = nullptr;
  Value* variance = nullptr;
};

// For the scale and the bias, this is still to be summed.
Value* NormGradient(Backward& b, const Norm& norm, Value* x, Value* of_result) {
  MathBuilder& m = b.m;
  if (b.input == 2) return of_result;
  const auto mean = [&](Value* value) { return m.Add({"ReduceMean"}, {value, m.Ints(norm.axes)}); };
  Value* centred = m.Sub(x, norm.mean ? norm.mean : mean(x));
  Value* variance = norm.variance ? norm.variance : mean(m.Mul(centred, centred));
  Value* deviation = m.Add({"Sqrt"}, {m.Plus(variance, m.Number(b.node.Float("epsilon", 1e-5F)))});
  Value* normalized = m.Div(centred, deviation);
  if (b.input == 1) return m.Mul(of_result, normalized);
  Value* g = m.Mul(of_result, norm.scale);
  if (!norm.mean) g = m.Sub(m.Sub(g, mean(g)), m.Mul(normalized, mean(m.Mul(g, normalized))));
  return m.Div(g, deviation);
}

Gradient LayerNorm(Backward& b) {
  int64_t axis = b.node.Int("axis", -1);
  if (axis >= 0) {
    MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
    axis -= rank;
  }
  Value* gradient = NormGradient(b, {AxisRange(axis, 0), b.x(1)}, b.x(), b.g());
  return b.input == 0 ? gradient : b.Unbroadcast(gradient);
}

// BatchNormalization and InstanceNormalization, whose parameters run along axis 1.
Gradient ChannelNorm(Backward& b) {
  MathBuilder& m = b.m;
  const bool is_batch_norm = b.node.Is("BatchNormalization");
  const bool has_fixed_statistics = is_batch_norm && b.node.Int("training_mode", 0) == 0;
  if (b.input > 2) {
    if (!has_fixed_statistics || !b.x(b.input)->producer()) return nullptr;
    return ModelError("its mean or variance is computed from a trained weight; freeze that");
  }
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  if (rank < 2) return ModelError("its input has no axis of channels");
  Dims all_but_channels = AxisRange(1, rank);
  all_but_channels[0] = 0;
  const auto per_channel = [&](int index) {
    return rank == 2 ? b.x(index)
                     : m.Add({"Unsqueeze"}, {b.x(index), m.Ints(AxisRange(1, rank - 1))});
  };
  Norm norm{is_batch_norm ? all_but_channels : AxisRange(2, rank), per_channel(1)};
  if (has_fixed_statistics) {
    norm.mean = per_channel(3);
    norm.variance = per_channel(4);
  }
  Value* gradient = NormGradient(b, norm, b.x(), b.g());
  return b.input == 0
             ? gradient
             : m.Add({"ReduceSum", {{"keepdims", 0}}}, {gradient, m.Ints(all_but_channels)});
}

// Up to opset 20 the scale and the bias have an element for each group, and then for each channel.
Gradient GroupNorm(Backward& b) {
  MathBuilder& m = b.m;
  const int64_t groups = b.node.Int("num_groups", 1);
  // [batch, groups, parameters of a group, the rest].
  Value* each = m.Div(m.ShapeOf(b.x(1)), m.Int(groups));
  const auto grouped = [&](Value* value) {
    return m.Add({"Reshape"}, {value, m.Concat({m.Ints({0, groups}), each, m.Ints({-1})})});
  };
  Norm norm{{2, 3}, m.Add({"Reshape"}, {b.x(1), m.Ints({groups, -1, 1})})};
  Value* gradient = NormGradient(b, norm, grouped(b.x()), grouped(b.g()));
  if (b.input == 0) return m.Reshape(gradient, m.ShapeOf(b.x()));
  return m.Flat(m.Add({"ReduceSum", {{"keepdims", 0}}}, {gradient, m.Ints({0, 3})}));
}

}  // namespace

GradientRules ReductionRules() {
  return {
      {"BatchNormalization", ChannelNorm},
      {"GlobalAveragePool", Mean},
      {"GroupNormalization", GroupNorm},
      {"InstanceNormalization", ChannelNorm},
      {"LayerNormalization", LayerNorm},
      {"LogSoftmax", LogSoftmax},
      {"ReduceL2", L2},
      {"ReduceLogSumExp", LogSumExp},
      {"ReduceMax", ReducedExtreme},
      {"ReduceMean", Mean},
      {"ReduceMin", ReducedExtreme},
      {"ReduceSum", [](Backward& b) -> Gradient { return Spread(b, b.g()); }},
      {"Softmax", Softmax},
  };
}

}  // namespace onnxmill::internal
