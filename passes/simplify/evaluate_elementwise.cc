// Simple arithmetic on small tensors. Floats are computed in double, which for these operators
// rounds to what float arithmetic gives. Whatever runtimes may differ on is left to the runtime.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "passes/simplify/evaluate.h"
#include "toolkit/shape/movement.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

enum class Op {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kEqual,
  kLess,
  kGreater,
  kLessOrEqual,
  kGreaterOrEqual,
  kAnd,
  kOr,
  kNot,
  kNeg,
  kCast,
  kWhere,
  kSqrt,
  kReciprocal,
  kFloor,
  kCeil
};

struct Entry {
  std::string_view name;
  Op op;
  size_t arity;
};

constexpr Entry kEntries[] = {{"Add", Op::kAdd, 2},
                              {"And", Op::kAnd, 2},
                              {"Cast", Op::kCast, 1},
                              {"Ceil", Op::kCeil, 1},
                              {"Div", Op::kDiv, 2},
                              {"Equal", Op::kEqual, 2},
                              {"Floor", Op::kFloor, 1},
                              {"Greater", Op::kGreater, 2},
                              {"GreaterOrEqual", Op::kGreaterOrEqual, 2},
                              {"Less", Op::kLess, 2},
                              {"LessOrEqual", Op::kLessOrEqual, 2},
                              {"Max", Op::kMax, 2},
                              {"Min", Op::kMin, 2},
                              {"Mul", Op::kMul, 2},
                              {"Neg", Op::kNeg, 1},
                              {"Not", Op::kNot, 1},
                              {"Or", Op::kOr, 2},
                              {"Reciprocal", Op::kReciprocal, 1},
                              {"Sqrt", Op::kSqrt, 1},
                              {"Sub", Op::kSub, 2},
                              {"Where", Op::kWhere, 3}};

// `Number` is int64_t, which wraps, or double.
template <typename Number>
std::optional<Number> Apply(Op op, const Number* in) {
  constexpr bool kIsFloat = std::is_floating_point_v<Number>;
  using Wrapping = std::conditional_t<kIsFloat, double, uint64_t>;
  const Wrapping a = in[0];
  const Wrapping b = in[1];
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kNeg:
      return -a;
    case Op::kDiv:
      if (!kIsFloat && (in[1] == 0 || in[1] == -1)) return std::nullopt;
      return in[0] / in[1];
    case Op::kMin:
    case Op::kMax:
      if (std::isnan(in[0]) || std::isnan(in[1])) return std::nullopt;
      return op == Op::kMin ? std::min(in[0], in[1]) : std::max(in[0], in[1]);
    case Op::kEqual:
      return in[0] == in[1];
    case Op::kLess:
      return in[0] < in[1];
    case Op::kGreater:
      return in[0] > in[1];
    case Op::kLessOrEqual:
      return in[0] <= in[1];
    case Op::kGreaterOrEqual:
      return in[0] >= in[1];
    case Op::kAnd:
      return in[0] != 0 && in[1] != 0;
    case Op::kOr:
      return in[0] != 0 || in[1] != 0;
    case Op::kNot:
      return in[0] == 0;
    case Op::kCast:
      return in[0];
    case Op::kWhere:
      return in[0] != 0 ? in[1] : in[2];
    case Op::kSqrt:
      return std::sqrt(in[0]);
    case Op::kReciprocal:
      return 1.0 / in[0];
    case Op::kFloor:
      return std::floor(in[0]);
    case Op::kCeil:
      return std::ceil(in[0]);
  }
  return std::nullopt;
}

template <typename Number>
std::optional<std::vector<Number>> Map(Op op, const std::vector<Tensor>& inputs, const Dims& dims,
                                       std::optional<std::vector<Number>> (*read)(const Tensor&)) {
  std::vector<std::vector<Number>> values;
  std::vector<Dims> positions;
  for (const Tensor& input : inputs) {
    auto numbers = read(input);
    auto spread = BroadcastPositions(input.dims(), dims);
    if (!numbers || !spread) return std::nullopt;
    values.push_back(*std::move(numbers));
    positions.push_back(*std::move(spread));
  }
  std::vector<Number> results(ElementCount(dims));
  for (size_t element = 0; element < results.size(); ++element) {
    Number operands[3] = {};
    for (size_t i = 0; i < inputs.size(); ++i) operands[i] = values[i][positions[i][element]];
    const auto result = Apply(op, operands);
    if (!result) return std::nullopt;
    results[element] = *result;
  }
  return results;
}

// A cast of a float outside the integer's range is undefined.
bool Holds(DataType type, double value) {
  if (IsFloat(type)) return true;
  if (type == DataType::kBool) return !std::isnan(value);
  const double limit = std::ldexp(1, BitWidth(type) - (IsSigned(type) || BitWidth(type) == 64));
  return value < limit && value >= (IsSigned(type) ? -limit : 0);
}

}  // namespace

std::optional<Tensor> EvaluateElementwise(const Node& node, const std::vector<Tensor>& inputs,
                                          DataType type) {
  const auto* entry = std::ranges::find(kEntries, node.op_type(), &Entry::name);
  if (entry == std::end(kEntries) || !node.is_standard() || inputs.size() != entry->arity)
    return std::nullopt;
  if (!IsNumber(type)) return std::nullopt;
  Shape shape;
  for (const Tensor& input : inputs) shape = Broadcast(shape, ToShape(input.dims()));
  const Dims dims = *ToDims(shape);

  if (!IsFloat(type) && !IsFloat(inputs.back().type())) {
    const auto values = Map(entry->op, inputs, dims, ToInts);
    return values ? std::optional(MakeIntTensor(type, dims, *values)) : std::nullopt;
  }
  auto values = Map(entry->op, inputs, dims, ToDoubles);
  if (!values || !std::ranges::all_of(*values, [&](double value) { return Holds(type, value); }))
    return std::nullopt;
  if (type == DataType::kBool)
    std::ranges::transform(*values, values->begin(), [](double value) { return value != 0; });
  return MakeTensor(type, dims, *values);
}

}  // namespace onnxmill::internal
