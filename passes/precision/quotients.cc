// A quotient depends on the relative error of its operands, however small they are. The phase of a
// spectrum is Atan(imaginary / real): a quiet bin of 1e-9 has one in float32, and is 0 / 0 in
// float16. No constant shows that, and calibration sees only the loudest element of each value. So
// the quotient stays in float32 with the cheap arithmetic before it, and so does the nearest
// product, which may be a Fourier transform spelled as a Conv.
//
// A norm is no such quotient: its divisor is a statistic over many elements, and the layer before
// it is converted. The magnitude of one bin, as in re / sqrt(re^2 + im^2), is no such statistic.

#include <algorithm>

#include "passes/precision/hazards.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::precision {
namespace {

// How much of what leads to a value stays in float32. Each includes those before it.
enum class Reach {
  kNothing,
  kArithmetic,  // The cheap steps, back to the nearest product.
  kAngle,       // And if those hold a quotient, even one with an epsilon, then as kProduct.
  kProduct,     // The nearest product too, and the cheap steps before it.
};

// The d of 1 / d, or of d to a negative power. Null for any other node.
const Value* InvertedBy(const Node* node) {
  if (!node) return nullptr;
  if (node->Is("Div")) return NumberIn(node->input(0)) ? node->input(1) : nullptr;
  const bool inverts =
      node->Is("Reciprocal") || (node->Is("Pow") && NumberIn(node->input(1)).value_or(0) < 0);
  return inverts ? node->input(0) : nullptr;
}

// The d of x / d, of x * (1 / d), or of an inverse alone. Null for any other node.
const Value* DivisorOf(const Node& node) {
  if (node.Is("Div")) return node.input(1);
  if (!node.Is("Mul")) return InvertedBy(&node);
  const Value* first = InvertedBy(node.input(0)->producer());
  return first ? first : InvertedBy(node.input(1)->producer());
}

// As in max(d, 0.1) or 1 + |d|.
bool HasPositiveFloor(const Value& divisor) {
  const Node* node = divisor.producer();
  if (!node) return false;
  const auto is_positive = [](const Value* it) { return NumberIn(it).value_or(0) > 0; };
  if (node->Is("Clip")) return is_positive(node->input(1)) || node->Float("min", 0) > 0;
  if (node->Is("Max")) return std::ranges::any_of(node->inputs(), is_positive);
  const OperandPair terms = node->Is("Add") ? FindOperand(node, is_positive) : OperandPair();
  const Node* other = terms ? terms.other->producer() : nullptr;
  return other && other->IsAnyOf({"Abs", "Relu", "Sigmoid", "Softplus"});
}

class Quotients {
 public:
  Quotients(Flow& flow, const Origins& origins, const ValueTable<bool>& is_statistic)
      : flow_(flow),
        origins_(origins),
        is_statistic_(is_statistic),
        follows_product_(flow, false),
        is_magnitude_(flow, false),
        reach_(flow, Reach::kNothing) {}

  void Run() {
    flow_.Forward(follows_product_, [&](const Step& step) {
      const auto follows = [&](const Value* it) { return follows_product_[it]; };
      if (step.role != Role::kHeavy && std::ranges::none_of(step.sources, follows)) return;
      for (const Value* result : step.results) follows_product_[result] = true;
    });
    flow_.Forward(is_magnitude_, [&](const Step& step) {
      const auto is_magnitude = [&](const Value* it) { return is_magnitude_[it]; };
      const bool passes_on = step.role == Role::kMoves || step.Is({"Add", "Pow", "Sqrt", "Sum"});
      if (!IsSquare(*step.node) && !(passes_on && std::ranges::any_of(step.sources, is_magnitude)))
        return;
      for (const Value* result : step.results) is_magnitude_[result] = is_statistic_[result];
    });
    flow_.Backward(reach_, [&](Step& step) {
      const Reach reach = ReachOfOperands(step);
      if (reach == Reach::kNothing) return;
      step.Keep(Reason::kQuotient);
      for (const Value* source : step.sources) reach_[source] = std::max(reach_[source], reach);
    });
  }

 private:
  const Value* ComputedDivisorOf(const Step& step) const {
    const Value* divisor = step.kind == Step::Kind::kNode ? DivisorOf(*step.node) : nullptr;
    return divisor && !divisor->constant() && origins_[divisor] == Origin::kData ? divisor
                                                                                 : nullptr;
  }

  Reach ReachOfOperands(const Step& step) const {
    Reach reach = Reach::kNothing;
    for (const Value* result : step.results) reach = std::max(reach, reach_[result]);
    if (const Value* divisor = ComputedDivisorOf(step)) {
      const bool is_safe =
          (is_statistic_[divisor] && !is_magnitude_[divisor]) || HasPositiveFloor(*divisor);
      // An inverse is half of a quotient, and follows what the other half decides.
      if (is_safe && reach != Reach::kAngle) return InvertedBy(step.node) ? reach : Reach::kNothing;
      // Logits over a temperature that the caller gives leave their product in half precision.
      return follows_product_[divisor] ? Reach::kProduct : std::max(reach, Reach::kArithmetic);
    }
    if (step.Is({"Acos", "Asin", "Atan"})) return std::max(reach, Reach::kAngle);
    // The bins of a spectrum span many decades, whatever reads them.
    if (step.Is({"DFT", "STFT"})) return std::max(reach, Reach::kArithmetic);
    if (step.role == Role::kNormalizes) return Reach::kNothing;
    const bool is_lookup = step.Is({"Gather"}) && IsWeight(*step.node->input(0));
    if (step.role != Role::kHeavy && !is_lookup) return reach;
    return reach == Reach::kProduct ? Reach::kArithmetic : Reach::kNothing;
  }

  Flow& flow_;
  const Origins& origins_;
  const ValueTable<bool>& is_statistic_;
  ValueTable<bool> follows_product_;
  ValueTable<bool> is_magnitude_;  // Made of squares, element by element.
  ValueTable<Reach> reach_;
};

}  // namespace

void KeepQuotients(Flow& flow, const Origins& origins, const ValueTable<bool>& is_statistic) {
  Quotients(flow, origins, is_statistic).Run();
}

}  // namespace onnxmill::internal::precision
