// Gradients of the operators that work element by element. At a kink they follow PyTorch.

#include <numbers>

#include "passes/training/rule.h"

namespace onnxmill::internal {
namespace {

Value* Square(Emitter& e, Value* value) { return e.Mul(value, value); }
Value* OneMinus(Emitter& e, Value* value) { return e.Sub(e.Number(1), value); }
Value* IsPositive(Emitter& e, Value* value) { return e.Op("Greater", {value, e.Number(0)}); }
Value* IsBetween(Emitter& e, Value* value, double low, double high) {
  return e.Op("And",
              {e.Op("Greater", {value, e.Number(low)}), e.Op("Less", {value, e.Number(high)})});
}

Gradient None(Backward&) { return nullptr; }
Gradient Add(Backward& b) { return b.Unbroadcast(b.g()); }
Gradient Mul(Backward& b) { return b.Unbroadcast(b.e.Mul(b.g(), b.x(1 - b.input))); }

Gradient Sub(Backward& b) {
  Value* sum = b.Unbroadcast(b.g());
  return b.input == 0 ? sum : b.e.Op("Neg", {sum});
}

Gradient Div(Backward& b) {
  Value* quotient = b.e.Div(b.g(), b.x(1));
  return b.input == 0 ? b.Unbroadcast(quotient)
                      : b.e.Op("Neg", {b.Unbroadcast(b.e.Mul(quotient, b.y()))});
}

Gradient Pow(Backward& b) {
  Emitter& e = b.e;
  if (b.input == 1) {
    Value* slope = e.Masked(IsPositive(e, b.x()), e.Mul(b.y(), e.Op("Log", {b.x()})));
    return e.Op("CastLike", {b.Unbroadcast(e.Mul(b.g(), slope)), b.x(1)});
  }
  Value* exponent = e.AsNumber(b.x(1));
  Value* lower = e.Op("Pow", {b.x(), e.Sub(exponent, e.Number(1))});
  return b.Unbroadcast(e.Mul(e.Mul(b.g(), exponent), lower));
}

// Operands that tie share the gradient.
Gradient Extreme(Backward& b) {
  Emitter& e = b.e;
  const auto wins = [&](Value* operand) { return e.AsNumber(e.Op("Equal", {operand, b.y()})); };
  if (b.kept.empty()) {
    std::vector<Value*> winners;
    for (Value* operand : b.node.inputs()) winners.push_back(wins(operand));
    b.kept = {e.Div(b.g(), e.Op("Sum", winners))};
  }
  return b.Unbroadcast(e.Mul(b.kept[0], wins(b.x(b.input))));
}

Gradient Clip(Backward& b) {
  Emitter& e = b.e;
  Value* is_inside = e.Op("Equal", {b.x(), b.y()});
  if (b.input == 0) return e.Masked(is_inside, b.g());
  Value* is_clipped = e.Op("And", {e.Op("Not", {is_inside}), e.Op("Equal", {b.x(b.input), b.y()})});
  return b.Unbroadcast(e.Masked(is_clipped, b.g()));
}

Gradient Where(Backward& b) {
  Value* zero = b.e.Number(0);
  return b.Unbroadcast(
      b.e.Op("Where", {b.x(), b.input == 1 ? b.g() : zero, b.input == 1 ? zero : b.g()}));
}

Gradient Cast(Backward& b) { return b.input == 0 ? b.e.Op("CastLike", {b.g(), b.x()}) : nullptr; }

Gradient Erf(Backward& b) {
  Emitter& e = b.e;
  return e.Mul(
      b.g(), e.Scale(e.Op("Exp", {e.Op("Neg", {Square(e, b.x())})}), 2 * std::numbers::inv_sqrtpi));
}

// Both forms are x * p(x), whose slope is p(x) + x * p'(x).
Gradient Gelu(Backward& b) {
  Emitter& e = b.e;
  constexpr double kCubic = 0.044715;
  constexpr double kRootOfTwoByPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Value* square = Square(e, b.x());
  const auto polynomial = [&](double constant, double quadratic) {
    return e.Add(e.Number(constant), e.Scale(square, quadratic));
  };
  Value* odd = nullptr;  // 2p - 1
  Value* density = nullptr;
  if (b.node.String("approximate", "none") == "tanh") {
    odd = e.Op("Tanh", {e.Mul(b.x(), polynomial(kRootOfTwoByPi, kRootOfTwoByPi * kCubic))});
    density = e.Mul(OneMinus(e, Square(e, odd)),
                    polynomial(kRootOfTwoByPi / 2, 1.5 * kRootOfTwoByPi * kCubic));
  } else {
    odd = e.Op("Erf", {e.Scale(b.x(), 1 / std::numbers::sqrt2)});
    density = e.Scale(e.Op("Exp", {e.Scale(square, -0.5)}), kRootOfTwoByPi / 2);
  }
  return e.Mul(b.g(), e.Add(e.Add(e.Scale(odd, 0.5), e.Number(0.5)), e.Mul(b.x(), density)));
}

// For a function that is x itself above 0.
Gradient Rectified(Backward& b, Value* slope_below) {
  return b.e.Op("Where", {IsPositive(b.e, b.x()), b.g(), b.e.Mul(b.g(), slope_below)});
}

Gradient PRelu(Backward& b) {
  if (b.input == 0) return Rectified(b, b.x(1));
  return b.Unbroadcast(b.e.Mul(b.g(), b.e.Op("Min", {b.x(), b.e.Number(0)})));
}

Gradient HardSigmoid(Backward& b) {
  return b.e.Masked(IsBetween(b.e, b.y(), 0, 1), b.e.Scale(b.g(), b.node.Float("alpha", 0.2F)));
}

Gradient HardSwish(Backward& b) {
  Emitter& e = b.e;
  Value* inside = e.Mul(b.g(), e.Add(e.Scale(b.x(), 1.0 / 3), e.Number(0.5)));
  return e.Op("Where", {IsBetween(e, b.x(), -3, 3), inside, e.Masked(IsPositive(e, b.x()), b.g())});
}

// Differentiation has given every Dropout its mask.
Gradient Dropout(Backward& b) {
  Emitter& e = b.e;
  if (b.input > 0) return nullptr;
  if (!b.x(2)) return b.g();
  Value* ratio = e.Mul(b.x(1) ? e.AsNumber(b.x(1)) : e.Number(0.5), e.AsNumber(b.x(2)));
  return e.Masked(b.node.output(1), e.Div(b.g(), OneMinus(e, ratio)));
}

}  // namespace

GradientRules ElementwiseRules() {
  using B = Backward&;
  return {
      {"Abs", [](B b) -> Gradient { return b.e.Mul(b.g(), b.e.Op("Sign", {b.x()})); }},
      {"Add", Add},
      {"Cast", Cast},
      {"CastLike", Cast},
      {"Ceil", None},
      {"Clip", Clip},
      {"Cos",
       [](B b) -> Gradient { return b.e.Op("Neg", {b.e.Mul(b.g(), b.e.Op("Sin", {b.x()}))}); }},
      {"Div", Div},
      {"Dropout", Dropout},
      {"Elu",
       [](B b) { return Rectified(b, b.e.Add(b.y(), b.e.Number(b.node.Float("alpha", 1)))); }},
      {"Erf", Erf},
      {"Exp", [](B b) -> Gradient { return b.e.Mul(b.g(), b.y()); }},
      {"EyeLike", None},
      {"Floor", None},
      {"Gelu", Gelu},
      {"HardSigmoid", HardSigmoid},
      {"HardSwish", HardSwish},
      {"Identity", [](B b) -> Gradient { return b.g(); }},
      {"LeakyRelu", [](B b) { return Rectified(b, b.e.Number(b.node.Float("alpha", 0.01F))); }},
      {"Log", [](B b) -> Gradient { return b.e.Div(b.g(), b.x()); }},
      {"Max", Extreme},
      {"Min", Extreme},
      {"Mul", Mul},
      {"Neg", [](B b) -> Gradient { return b.e.Op("Neg", {b.g()}); }},
      {"PRelu", PRelu},
      {"Pow", Pow},
      {"RandomNormalLike", None},
      {"RandomUniformLike", None},
      {"Reciprocal",
       [](B b) -> Gradient { return b.e.Op("Neg", {b.e.Mul(b.g(), Square(b.e, b.y()))}); }},
      {"Relu", [](B b) -> Gradient { return b.e.Masked(IsPositive(b.e, b.y()), b.g()); }},
      {"Round", None},
      {"Sigmoid",
       [](B b) -> Gradient { return b.e.Mul(b.g(), b.e.Mul(b.y(), OneMinus(b.e, b.y()))); }},
      {"Sign", None},
      {"Sin", [](B b) -> Gradient { return b.e.Mul(b.g(), b.e.Op("Cos", {b.x()})); }},
      {"Softplus", [](B b) -> Gradient { return b.e.Mul(b.g(), b.e.Op("Sigmoid", {b.x()})); }},
      {"Sqrt", [](B b) -> Gradient { return b.e.Div(b.g(), b.e.Scale(b.y(), 2)); }},
      {"Sub", Sub},
      {"Sum", Add},
      {"Tanh", [](B b) -> Gradient { return b.e.Mul(b.g(), OneMinus(b.e, Square(b.e, b.y()))); }},
      {"Where", Where},
  };
}

}  // namespace onnxmill::internal
