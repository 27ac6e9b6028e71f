#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "toolkit/rewrite/patch.h"
#include "toolkit/shape/analysis.h"

// Common operators, and those whose spelling depends on the opset, for a Patch or a GraphBuilder.
namespace onnxmill::internal {

// The builder alone decides the type of operands, so that a Value* can be passed to a Patch.
template <typename T>
using OperandOf = std::type_identity_t<T>;

// Adds nothing if the types are the same.
template <typename T>
T AddCast(OpBuilder<T>& builder, OperandOf<T> input, DataType from, DataType to) {
  return from == to ? input : builder.Add({"Cast", {{"to", to}}}, {input});
}

template <typename T>
T AddTranspose(OpBuilder<T>& builder, OperandOf<T> input, Dims permutation) {
  return builder.Add({"Transpose", {{"perm", std::move(permutation)}}}, {input});
}

// For Squeeze, Unsqueeze and the Reduce operators.
template <typename T>
T AddWithAxes(OpBuilder<T>& builder, int64_t opset, Operation operation, OperandOf<T> input,
              const Dims& axes);

// Steps other than 1 need opset 10.
template <typename T>
T AddSlice(OpBuilder<T>& builder, int64_t opset, OperandOf<T> input, const Dims& starts,
           const Dims& ends, const Dims& axes, const Dims& steps = {});

template <typename T>
std::vector<T> AddSplit(OpBuilder<T>& builder, int64_t opset, OperandOf<T> input, int64_t axis,
                        const Dims& sizes);

// The factor of x^3 in Gelu's approximation by Tanh.
inline constexpr double kGeluCubic = 0.044715;

// Gelu is the product of these two, x / 2 and 1 + erf(x / sqrt(2)), in the form that exporters
// write and that fusion finds again.
template <typename T>
std::vector<T> AddGeluFactors(OpBuilder<T>& builder, OperandOf<T> x, DataType type, bool uses_tanh);

// A constant second input with which Reshape (allowzero = 0) turns `from` into `to` in every run,
// empty tensors included: 0 copies a size, and -1 stands for one beside sizes that can't be 0.
std::optional<Dims> ConstantReshapeTarget(const Facts& from, const Shape& to);

// One Reshape, Squeeze or Unsqueeze with constant arguments that does the same, if there is one.
std::optional<Ref> AddReshape(Patch& patch, int64_t opset, Ref input, const Facts& from,
                              const Shape& to);

}  // namespace onnxmill::internal
