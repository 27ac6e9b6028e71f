// Gradients of the operators that work element by element. At a kink they follow PyTorch.

#include <numbers>

#include "passes/training/rule.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

Value* Square(MathBuilder& m, Value* value) { return m.Mul(value, value); }
Value* OneMinus(MathBuilder& m, Value* value) { return m.Sub(m.Number(1), value); }
Value* IsPositive(MathBuilder& m, Value* value) { return m.Add({"Greater"}, {value, m.Number(0)}); }
Value* IsBetween(MathBuilder& m, Value* value, double low, double high) {
  return m.Add({"And"}, {m.Add({"Greater"}, {value, m.Number(low)}),
                         m.Add({"Less"}, {value, m.Number(high)})});
}

Gradient None(Backward&) { return nullptr; }
Gradient Add(Backward& b) { return b.Unbroadcast(b.g()); }
Gradient Mul(Backward& b) { return b.Unbroadcast(b.m.Mul(b.g(), b.x(1 - b.input))); }

Gradient Sub(Backward& b) {
  Value* sum = b.Unbroadcast(b.g());
  return b.input == 0 ? sum : b.m.Add({"Neg"}, {sum});
}

Gradient Div(Backward& b) {
  Value* quotient = b.m.Div(b.g(), b.x(1));
  return b.input == 0 ? b.Unbroadcast(quotient)
                      : b.m.Add({"Neg"}, {b.Unbroadcast(b.m.Mul(quotient, b.y()))});
}

Gradient Pow(Backward& b) {
  MathBuilder& m = b.m;
  if (b.input == 1) {
    Value* slope = m.Masked(IsPositive(m, b.x()), m.Mul(b.y(), m.Add({"Log"}, {b.x()})));
    return m.Add({"CastLike"}, {b.Unbroadcast(m.Mul(b.g(), slope)), b.x(1)});
  }
  Value* exponent = m.AsNumber(b.x(1));
  Value* lower = m.Add({"Pow"}, {b.x(), m.Sub(exponent, m.Number(1))});
  return b.Unbroadcast(m.Mul(m.Mul(b.g(), exponent), lower));
}

// Operands that tie share the gradient.
Gradient Extreme(Backward& b) {
  MathBuilder& m = b.m;
  const auto wins = [&](Value* operand) { return m.AsNumber(m.Add({"Equal"}, {operand, b.y()})); };
  if (b.kept.empty()) {
    std::vector<Value*> winners;
    for (Value* operand : b.node.inputs()) winners.push_back(wins(operand));
    b.kept = {m.Div(b.g(), m.Add({"Sum"}, winners))};
  }
  return b.Unbroadcast(m.Mul(b.kept[0], wins(b.x(b.input))));
}

Gradient Clip(Backward& b) {
  MathBuilder& m = b.m;
  Value* is_inside = m.Add({"Equal"}, {b.x(), b.y()});
  if (b.input == 0) return m.Masked(is_inside, b.g());
  Value* is_clipped =
      m.Add({"And"}, {m.Add({"Not"}, {is_inside}), m.Add({"Equal"}, {b.x(b.input), b.y()})});
  return b.Unbroadcast(m.Masked(is_clipped, b.g()));
}

Gradient Where(Backward& b) {
  Value* zero = b.m.Number(0);
  return b.Unbroadcast(
      b.m.Add({"Where"}, {b.x(), b.input == 1 ? b.g() : zero, b.input == 1 ? zero : b.g()}));
}

Gradient Cast(Backward& b) {
  return b.input == 0 ? b.m.Add({"CastLike"}, {b.g(), b.x()}) : nullptr;
}

Gradient Erf(Backward& b) {
  MathBuilder& m = b.m;
  return m.Mul(b.g(), m.Scale(m.Add({"Exp"}, {m.Add({"Neg"}, {Square(m, b.x())})}),
                              2 * std::numbers::inv_sqrtpi));
}

// Both forms are x * p(x), whose slope is p(x) + x * p'(x).
Gradient Gelu(Backward& b) {
  MathBuilder& m = b.m;
  constexpr double kRootOfTwoByPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Value* square = Square(m, b.x());
  const auto polynomial = [&](double constant, double quadratic) {
    return m.Plus(m.Number(constant), m.Scale(square, quadratic));
  };
  Value* odd = nullptr;  // 2p - 1
  Value* density = nullptr;
  if (b.node.String("approximate", "none") == "tanh") {
    odd = m.Add({"Tanh"}, {m.Mul(b.x(), polynomial(kRootOfTwoByPi, kRootOfTwoByPi * kGeluCubic))});
    density = m.Mul(OneMinus(m, Square(m, odd)),
                    polynomial(kRootOfTwoByPi / 2, 1.5 * kRootOfTwoByPi * kGeluCubic));
  } else {
    odd = m.Add({"Erf"}, {m.Scale(b.x(), 1 / std::numbers::sqrt2)});
    density = m.Scale(m.Add({"Exp"}, {m.Scale(square, -0.5)}), kRootOfTwoByPi / 2);
  }
  return m.Mul(b.g(), m.Plus(m.Plus(m.Scale(odd, 0.5), m.Number(0.5)), m.Mul(b.x(), density)));
}

// For a function that is x itself above 0.
Gradient Rectified(Backward& b, Value* slope_below) {
  return b.m.Add({"Where"}, {IsPositive(b.m, b.x()), b.g(), b.m.Mul(b.g(), slope_below)});
}

Gradient PRelu(Backward& b) {
  if (b.input == 0) return Rectified(b, b.x(1));
  return b.Unbroadcast(b.m.Mul(b.g(), b.m.Add({"Min"}, {b.x(), b.m.Number(0)})));
}

Gradient HardSigmoid(Backward& b) {
  return b.m.Masked(IsBetween(b.m, b.y(), 0, 1), b.m.Scale(b.g(), b.node.Float("alpha", 0.2F)));
}

Gradient HardSwish(Backward& b) {
  MathBuilder& m = b.m;
  Value* inside = m.Mul(b.g(), m.Plus(m.Scale(b.x(), 1.0 / 3), m.Number(0.5)));
  return m.Add({"Where"},
               {IsBetween(m, b.x(), -3, 3), inside, m.Masked(IsPositive(m, b.x()), b.g())});
}

// Differentiation has given every Dropout its mask.
Gradient Dropout(Backward& b) {
  MathBuilder& m = b.m;
  if (b.input > 0) return nullptr;
  if (!b.x(2)) return b.g();
  Value* ratio = m.Mul(b.x(1) ? m.AsNumber(b.x(1)) : m.Number(0.5), m.AsNumber(b.x(2)));
  return m.Masked(b.node.output(1), m.Div(b.g(), OneMinus(m, ratio)));
}

}  // namespace

GradientRules ElementwiseRules() {
  using B = Backward&;
  return {
      {"Abs", [](B b) -> Gradient { return b.m.Mul(b.g(), b.m.Add({"Sign"}, {b.x()})); }},
      {"Add", Add},
      {"Cast", Cast},
      {"CastLike", Cast},
      {"Ceil", None},
      {"Clip", Clip},
      {"Cos",
       [](B b) -> Gradient {
         return b.m.Add({"Neg"}, {b.m.Mul(b.g(), b.m.Add({"Sin"}, {b.x()}))});
       }},
      {"Div", Div},
      {"Dropout", Dropout},
      {"Elu",
       [](B b) { return Rectified(b, b.m.Plus(b.y(), b.m.Number(b.node.Float("alpha", 1)))); }},
      {"Erf", Erf},
      {"Exp", [](B b) -> Gradient { return b.m.Mul(b.g(), b.y()); }},
      {"EyeLike", None},
      {"Floor", None},
      {"Gelu", Gelu},
      {"HardSigmoid", HardSigmoid},
      {"HardSwish", HardSwish},
      {"Identity", [](B b) -> Gradient { return b.g(); }},
      {"LeakyRelu", [](B b) { return Rectified(b, b.m.Number(b.node.Float("alpha", 0.01F))); }},
      {"Log", [](B b) -> Gradient { return b.m.Div(b.g(), b.x()); }},
      {"Max", Extreme},
      {"Min", Extreme},
      {"Mul", Mul},
      {"Neg", [](B b) -> Gradient { return b.m.Add({"Neg"}, {b.g()}); }},
      {"PRelu", PRelu},
      {"Pow", Pow},
      {"RandomNormalLike", None},
      {"RandomUniformLike", None},
      {"Reciprocal",
       [](B b) -> Gradient { return b.m.Add({"Neg"}, {b.m.Mul(b.g(), Square(b.m, b.y()))}); }},
      {"Relu", [](B b) -> Gradient { return b.m.Masked(IsPositive(b.m, b.y()), b.g()); }},
      {"Round", None},
      {"Sigmoid",
       [](B b) -> Gradient { return b.m.Mul(b.g(), b.m.Mul(b.y(), OneMinus(b.m, b.y()))); }},
      {"Sign", None},
      {"Sin", [](B b) -> Gradient { return b.m.Mul(b.g(), b.m.Add({"Cos"}, {b.x()})); }},
      {"Softplus", [](B b) -> Gradient { return b.m.Mul(b.g(), b.m.Add({"Sigmoid"}, {b.x()})); }},
      {"Sqrt", [](B b) -> Gradient { return b.m.Div(b.g(), b.m.Scale(b.y(), 2)); }},
      {"Sub", Sub},
      {"Sum", Add},
      {"Tanh", [](B b) -> Gradient { return b.m.Mul(b.g(), OneMinus(b.m, Square(b.m, b.y()))); }},
      {"Where", Where},
  };
}

}  // namespace onnxmill::internal
