#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "toolkit/tensor/tensor.h"

// Small tensors to and from numbers.
namespace onnxmill::internal {

// The To functions give nothing for more elements than this, for a type that they don't handle, or
// when the read fails; whoever saves the tensor will meet that failure again and report it.
inline constexpr int64_t kMaxReadElements = 1 << 20;

// For integers and bool. Gives nothing for a uint64 beyond int64.
std::optional<std::vector<int64_t>> ToInts(const Tensor& tensor);
// For those and the IsFloat types.
std::optional<std::vector<double>> ToDoubles(const Tensor& tensor);
// The value of a tensor with one element, of any rank.
std::optional<double> ToScalar(const Tensor& tensor);
// The value that all elements have, if there is at least one.
std::optional<double> ToUniform(const Tensor& tensor);

// `type` is an integer or bool.
Tensor MakeIntTensor(DataType type, Dims dims, const std::vector<int64_t>& values);
// `type` is one that ToDoubles handles.
Tensor MakeTensor(DataType type, Dims dims, const std::vector<double>& values);
Tensor MakeScalar(DataType type, double value);
// A one-dimensional int64 tensor.
Tensor MakeInts(const std::vector<int64_t>& values);

}  // namespace onnxmill::internal
