// Gradients of reductions, and of the operators built on them: softmax and the norms.

#include <algorithm>
#include <numeric>

#include "passes/training/rule.h"

namespace onnxmill::internal {
namespace {

Dims AxesFrom(int64_t first, int64_t end) {
  Dims axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// Gives a reduction's result its axes back, so that it broadcasts against the input.
Value* WithAxes(Backward& b, Value* reduced) {
  if (b.node.Int("keepdims", 1) != 0 || !b.x(1) || b.e.shapes().Of(b.y()).rank() == 0)
    return reduced;
  return b.e.Op("Unsqueeze", {reduced, b.x(1)});
}

Value* Spread(Backward& b, Value* reduced) {
  return b.e.Op("Expand", {WithAxes(b, reduced), b.e.ShapeOf(b.x())});
}

Gradient Mean(Backward& b) {
  Emitter& e = b.e;
  Value* results = e.Op("Max", {e.Op("Size", {b.y()}), e.Int(1)});
  return Spread(b, e.Div(b.g(), e.AsNumber(e.Div(e.Op("Size", {b.x()}), results))));
}

// Elements that tie share the gradient.
Gradient Extreme(Backward& b) {
  Emitter& e = b.e;
  Value* wins = e.AsNumber(e.Op("Equal", {b.x(), WithAxes(b, b.y())}));
  Value* winners = e.Op("ReduceSum", {wins, b.x(1)}, b.node.attributes());
  return e.Mul(wins, WithAxes(b, e.Div(b.g(), winners)));
}

Gradient L2(Backward& b) {
  Emitter& e = b.e;
  Value* factor = e.Masked(e.Op("Greater", {b.y(), e.Number(0)}), e.Div(b.g(), b.y()));
  return e.Mul(b.x(), WithAxes(b, factor));
}

Gradient LogSumExp(Backward& b) {
  return b.e.Mul(WithAxes(b, b.g()), b.e.Op("Exp", {b.e.Sub(b.x(), WithAxes(b, b.y()))}));
}

Value* SumAlongAxis(Backward& b, Value* value) {
  return b.e.Op("ReduceSum", {value, b.e.Ints({b.node.Int("axis", -1)})});
}

Gradient Softmax(Backward& b) {
  Emitter& e = b.e;
  Value* y = b.y();
  // A row that is masked entirely is NaN. Where the model guards against that, so must its
  // gradient.
  if (std::ranges::any_of(y->uses(), [](const Use& use) { return use.node->Is("IsNaN"); }))
    y = e.Op("Where", {e.Op("IsNaN", {y}), e.Number(0), y});
  return e.Mul(y, e.Sub(b.g(), SumAlongAxis(b, e.Mul(b.g(), y))));
}

Gradient LogSoftmax(Backward& b) {
  return b.e.Sub(b.g(), b.e.Mul(b.e.Op("Exp", {b.y()}), SumAlongAxis(b, b.g())));
}

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, with `scale` ready to broadcast.
struct Norm {
  Dims axes;  // Those that the statistics are taken over, unless they are given.
  Value* scale = nullptr;
  Value* mean = nullptr;
  Value* variance = nullptr;
};

// For the scale and the bias, this is still to be summed.
Value* NormGradient(Backward& b, const Norm& norm) {
  Emitter& e = b.e;
  if (b.input == 2) return b.g();
  const auto mean = [&](Value* value) { return e.Op("ReduceMean", {value, e.Ints(norm.axes)}); };
  Value* centred = e.Sub(b.x(), norm.mean ? norm.mean : mean(b.x()));
  Value* variance = norm.variance ? norm.variance : mean(e.Mul(centred, centred));
  Value* deviation = e.Op("Sqrt", {e.Add(variance, e.Number(b.node.Float("epsilon", 1e-5F)))});
  Value* normalized = e.Div(centred, deviation);
  if (b.input == 1) return e.Mul(b.g(), normalized);
  Value* g = e.Mul(b.g(), norm.scale);
  if (!norm.mean) g = e.Sub(e.Sub(g, mean(g)), e.Mul(normalized, mean(e.Mul(g, normalized))));
  return e.Div(g, deviation);
}

Gradient LayerNorm(Backward& b) {
  int64_t axis = b.node.Int("axis", -1);
  if (axis >= 0) {
    MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
    axis -= rank;
  }
  Value* gradient = NormGradient(b, {AxesFrom(axis, 0), b.x(1)});
  return b.input == 0 ? gradient : b.Unbroadcast(gradient);
}

// BatchNormalization and InstanceNormalization, whose parameters run along axis 1.
Gradient ChannelNorm(Backward& b) {
  Emitter& e = b.e;
  const bool is_batch_norm = b.node.Is("BatchNormalization");
  const bool has_fixed_statistics = is_batch_norm && b.node.Int("training_mode", 0) == 0;
  if (b.input > 2) {
    if (!has_fixed_statistics || !b.x(b.input)->producer()) return nullptr;
    return ModelError("its mean or variance is computed from a trained weight; freeze that");
  }
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  if (rank < 2) return ModelError("its input has no axis of channels");
  Dims all_but_channels = AxesFrom(1, rank);
  all_but_channels[0] = 0;
  const auto per_channel = [&](int index) {
    return rank == 2 ? b.x(index) : e.Op("Unsqueeze", {b.x(index), e.Ints(AxesFrom(1, rank - 1))});
  };
  Norm norm{is_batch_norm ? all_but_channels : AxesFrom(2, rank), per_channel(1)};
  if (has_fixed_statistics) {
    norm.mean = per_channel(3);
    norm.variance = per_channel(4);
  }
  Value* gradient = NormGradient(b, norm);
  return b.input == 0 ? gradient
                      : e.Op("ReduceSum", {gradient, e.Ints(all_but_channels)}, {{"keepdims", 0}});
}

}  // namespace

GradientRules ReductionRules() {
  return {
      {"BatchNormalization", ChannelNorm},
      {"GlobalAveragePool", Mean},
      {"InstanceNormalization", ChannelNorm},
      {"LayerNormalization", LayerNorm},
      {"LogSoftmax", LogSoftmax},
      {"ReduceL2", L2},
      {"ReduceLogSumExp", LogSumExp},
      {"ReduceMax", Extreme},
      {"ReduceMean", Mean},
      {"ReduceMin", Extreme},
      {"ReduceSum", [](Backward& b) -> Gradient { return Spread(b, b.g()); }},
      {"Softmax", Softmax},
  };
}

}  // namespace onnxmill::internal
