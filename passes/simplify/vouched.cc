#include "passes/simplify/vouched.h"

#include <algorithm>
#include <cmath>

#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// They copy elements or compare them with zero, so the values can't matter.
bool OnlySelects(const Node& node) {
  if (node.Is("Pad")) return node.String("mode", "constant") != "wrap";
  return node.IsAnyOf({"Compress", "Concat", "DepthToSpace", "Expand", "EyeLike", "Gather",
                       "GatherElements", "GatherND", "NonZero", "Slice", "SpaceToDepth", "Split",
                       "Tile", "Transpose", "Trilu", "Where"});
}

// Left out are the normalizations, which lose a variance beside a large mean, and operators with
// many modes that a model seldom applies to constants alone, such as Attention and the recurrent
// ones.
bool Computes(const Node& node) {
  // Releases differ on how they round and saturate into the narrowest types.
  if (node.IsAnyOf({"Cast", "CastLike"})) {
    const DataType to = node.Is("Cast") ? static_cast<DataType>(node.Int("to", 0))
                                        : node.input(1)->constant()->type();
    return IsFloat(to) || IsInteger(to) || to == DataType::kBool;
  }
  // A power of integers goes through a double.
  if (node.Is("Pow")) return IsFloat(node.input(0)->constant()->type());
  return node.IsAnyOf({"Abs",
                       "Acos",
                       "Acosh",
                       "Add",
                       "And",
                       "ArgMax",
                       "ArgMin",
                       "Asin",
                       "Asinh",
                       "Atan",
                       "Atanh",
                       "BitShift",
                       "BitwiseAnd",
                       "BitwiseNot",
                       "BitwiseOr",
                       "BitwiseXor",
                       "BlackmanWindow",
                       "Ceil",
                       "Clip",
                       "ConstantOfShape",
                       "Conv",
                       "Cos",
                       "Cosh",
                       "CumSum",
                       "Div",
                       "Einsum",
                       "Elu",
                       "Equal",
                       "Erf",
                       "Exp",
                       "Floor",
                       "Gelu",
                       "Gemm",
                       "Greater",
                       "GreaterOrEqual",
                       "HammingWindow",
                       "HannWindow",
                       "HardSigmoid",
                       "IsInf",
                       "IsNaN",
                       "LeakyRelu",
                       "Less",
                       "LessOrEqual",
                       "Log",
                       "LogSoftmax",
                       "MatMul",
                       "Max",
                       "MaxPool",
                       "Mean",
                       "MelWeightMatrix",
                       "Min",
                       "Mod",
                       "Mul",
                       "Neg",
                       "Not",
                       "Or",
                       "QuantizeLinear",
                       "Range",
                       "Reciprocal",
                       "ReduceL1",
                       "ReduceL2",
                       "ReduceMax",
                       "ReduceMean",
                       "ReduceMin",
                       "ReduceProd",
                       "ReduceSum",
                       "ReduceSumSquare",
                       "Relu",
                       "Resize",
                       "Round",
                       "ScatterElements",
                       "ScatterND",
                       "Sigmoid",
                       "Sign",
                       "Sin",
                       "Sinh",
                       "Softmax",
                       "Sqrt",
                       "Sub",
                       "Sum",
                       "Tan",
                       "Tanh",
                       "TopK",
                       "Unique",
                       "Xor"});
}

// Kernels for 64-bit integers have compared only the lower halves, or gone through a float.
bool HasWideIntegers(const Tensor& tensor) {
  if (!IsInteger(tensor.type()) || BitWidth(tensor.type()) < 64) return false;
  const auto values = ToDoubles(tensor);
  return !values ||
         std::ranges::any_of(*values, [](double it) { return std::abs(it) > INT32_MAX; });
}

// An integer division that traps would take the process down with it.
bool MayTrap(const Node& node) {
  if (!node.IsAnyOf({"Div", "Mod"}) || IsFloat(node.input(1)->constant()->type())) return false;
  const auto divisors = ToDoubles(*node.input(1)->constant());
  return !divisors || std::ranges::any_of(*divisors, [](double it) { return it == 0 || it == -1; });
}

// Kernels crash on empty operands, or leave their result uninitialized. A Resize has empty ones in
// place of those that it omits, and a reduction for "all axes".
bool HasEmptyOperand(const Node& node) {
  const bool has_lists = node.IsAnyOf({"Resize"}) || node.op_type().starts_with("Reduce");
  for (int i = 0; i < (has_lists ? 1 : node.input_count()); ++i) {
    if (node.input(i) && node.input(i)->constant()->element_count() == 0) return true;
  }
  return false;
}

}  // namespace

bool IsVouchedFor(const Node& node) {
  if (HasEmptyOperand(node) || MayTrap(node)) return false;
  if (OnlySelects(node)) return true;
  return Computes(node) && std::ranges::none_of(node.inputs(), [](const Value* input) {
           return input && HasWideIntegers(*input->constant());
         });
}

}  // namespace onnxmill::internal
