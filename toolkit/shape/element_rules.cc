// The contents of small integer tensors, which is how graphs compute shapes.

#include <algorithm>
#include <cmath>

#include "toolkit/ops/opsets.h"
#include "toolkit/shape/inference.h"
#include "toolkit/shape/movement.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Elements = std::vector<Dim>;
using Result = std::optional<Dim>;

Result Decide(bool always, bool never) {
  if (always == never) return std::nullopt;
  return Dim(always ? 1 : 0);
}

Result Less(const Dim& a, const Dim& b) {
  if (a.constant() && b.constant()) return Dim(*a.constant() < *b.constant());
  return Decide(AlwaysAtMost(a + 1, b), AlwaysAtMost(b, a));
}

Result Negate(const Result& truth) { return truth ? Result(1 - *truth) : std::nullopt; }

// A factor this large is no size but a hash or a shift, whose product may be meant to wrap around.
Result Multiply(const Dim& a, const Dim& b) {
  const auto is_huge = [](const Dim& factor) {
    return factor.constant() && std::abs(factor.lowest()) >= 0x1p24;
  };
  const bool both_constant = a.constant() && b.constant();
  return !both_constant && (is_huge(a) || is_huge(b)) ? std::nullopt : Result(a * b);
}

// ONNX truncates, which is rounding down where nothing is negative.
Result Divide(const Dim& a, const Dim& b) {
  if (a.constant() && b.constant() && b != 0 && b != -1) return *a.constant() / *b.constant();
  if (b != 0 && a.lowest() >= 0 && b.lowest() >= 0) return FloorDiv(a, b);
  // What is unbounded may have wrapped around.
  const bool is_bounded = std::isfinite(a.lowest()) && std::isfinite(a.highest());
  return b.constant() && is_bounded ? ExactQuotient(a, b) : std::nullopt;
}

// A remainder is a symbol of its own, so that it keeps its bounds.
Result Remainder(const Dim& a, const Dim& b) {
  if (a.lowest() < 0 || b.lowest() <= 0) return std::nullopt;
  const Dim remainder = a - FloorDiv(a, b) * b;
  return remainder.constant() ? remainder : Min(Max(remainder, 0), b - 1);
}

Result ApplyBinary(const Node& node, const Dim& a, const Dim& b) {
  const std::string& op = node.op_type();
  if (op == "Add" || op == "Sum") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return Multiply(a, b);
  if (op == "Div") return Divide(a, b);
  if (op == "Mod") return Remainder(a, b);
  if (op == "Min" || op == "And") return Min(a, b);
  if (op == "Max" || op == "Or") return Max(a, b);
  if (op == "Equal") return Decide(a == b, NeverEqual(a, b));
  if (op == "Less") return Less(a, b);
  if (op == "Greater") return Less(b, a);
  if (op == "LessOrEqual") return Negate(Less(b, a));
  if (op == "GreaterOrEqual") return Negate(Less(a, b));
  return std::nullopt;
}

Result Apply(const Node& node, DataType type, const Elements& in) {
  if (node.Is("Where")) {
    if (in[0].constant()) return in[0] == 0 ? in[2] : in[1];
    return in[1] == in[2] ? Result(in[1]) : std::nullopt;
  }
  if (in.size() == 2) return ApplyBinary(node, in[0], in[1]);
  if (in.size() != 1) return std::nullopt;
  if (node.Is("Cast"))
    return type == DataType::kBool ? Decide(NeverEqual(in[0], 0), in[0] == 0) : in[0];
  if (node.Is("Not")) return 1 - in[0];
  if (node.Is("Neg")) return 0 - in[0];
  if (node.Is("Abs")) return Max(in[0], 0 - in[0]);
  return std::nullopt;
}

Dim Unknown(Inference& it, DataType type) {
  return type == DataType::kBool ? Dim::Boolean(it.NewKey()) : Dim::Integer(it.NewKey());
}

// Arithmetic on sizes is taken to fit int32 where a model does it in int32. Anything else may wrap.
bool Fits(const Dim& value, DataType type) {
  if (type != DataType::kInt32) return true;
  if (value.constant()) return *value.constant() == static_cast<int32_t>(*value.constant());
  return std::isfinite(value.lowest()) && std::isfinite(value.highest()) &&
         value.lowest() < 0x1p30 && value.highest() > -0x1p30;
}

std::optional<Elements> Elementwise(Inference& it, const Dims& dims) {
  std::vector<Dims> positions;
  for (int i = 0; i < it.node.input_count(); ++i) {
    auto spread = it.in(i).elements ? BroadcastPositions(*it.in(i).dims(), dims) : std::nullopt;
    if (!spread) return std::nullopt;
    positions.push_back(*std::move(spread));
  }
  const DataType type = it.out().type;
  Elements results;
  for (int64_t element = 0; element < ElementCount(dims); ++element) {
    Elements operands;
    for (int i = 0; i < it.node.input_count(); ++i)
      operands.push_back((*it.in(i).elements)[positions[i][element]]);
    const Result result = Apply(it.node, type, operands);
    results.push_back(result && Fits(*result, type) ? *result : Unknown(it, type));
  }
  return results;
}

std::optional<Elements> Moved(Inference& it, int output, const Dims& dims) {
  const auto any_known = [&](const Value* input) {
    return it.shapes.Of(input).elements.has_value();
  };
  if (it.node.Is("Concat") ? std::ranges::none_of(it.node.inputs(), any_known)
                           : !any_known(it.node.input(0))) {
    return std::nullopt;
  }
  const auto sources = TraceElements(it.node, output, dims, it.shapes);
  if (!sources) return std::nullopt;
  Elements results;
  for (const auto& [input, position] : *sources) {
    const auto& from = it.in(input).elements;
    results.push_back(from ? (*from)[position] : Unknown(it, it.out(output).type));
  }
  return results;
}

std::optional<Elements> Generated(Inference& it, int64_t count) {
  const auto& in = it.in(0).elements;
  if (it.node.Is("ConstantOfShape")) {
    const Tensor* value = it.node.TensorAttribute("value");
    const auto fill = value ? ToInts(*value) : std::nullopt;
    if (fill && fill->size() == 1) return Elements(count, fill->front());
  } else if (it.node.Is("Range") && in && in->size() == 1 && it.in(2).elements &&
             it.in(2).elements->size() == 1) {
    Elements results;
    for (int64_t i = 0; i < count; ++i)
      results.push_back(in->front() + it.in(2).elements->front() * i);
    return results;
  } else if (it.node.Is("ReduceProd") && in && count == 1 && Fits(Product(*in), it.out().type)) {
    return Elements{Product(*in)};
  }
  return std::nullopt;
}

std::optional<Elements> Contents(Inference& it, int output, const Dims& dims) {
  if (!it.node.is_standard() || it.opset < since::kBroadcasting) return std::nullopt;
  if (it.node.IsAnyOf({"ConstantOfShape", "Range", "ReduceProd"}))
    return Generated(it, ElementCount(dims));
  if (it.node.IsAnyOf({"Abs", "Add", "And", "Cast", "Div", "Equal", "Greater", "GreaterOrEqual",
                       "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul", "Neg", "Not", "Or", "Sub",
                       "Where"})) {
    return Elementwise(it, dims);
  }
  return Moved(it, output, dims);
}

}  // namespace

void InferElements(Inference& it) {
  for (int output = 0; output < it.node.output_count(); ++output) {
    Facts& facts = it.out(output);
    if (facts.elements || !IsTracked(facts)) continue;
    const Dims dims = *facts.dims();
    facts.elements = Contents(it, output, dims);
    // Even unknown, a scalar is the same wherever it is used, as in a size computed from data.
    if (!facts.elements && ElementCount(dims) == 1)
      facts.elements = Elements{Unknown(it, facts.type)};
  }
}

}  // namespace onnxmill::internal
