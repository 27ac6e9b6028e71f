#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "toolkit/rewrite/patch.h"
#include "toolkit/shape/analysis.h"

// Adds to a patch the operators whose spelling depends on the opset.
namespace onnxmill::internal {

// For Squeeze, Unsqueeze and the Reduce operators.
Ref AddWithAxes(Patch& patch, int64_t opset, Operation operation, Ref input, const Dims& axes);

// Steps other than 1 need opset 10.
Ref AddSlice(Patch& patch, int64_t opset, Ref input, const Dims& starts, const Dims& ends,
             const Dims& axes, const Dims& steps = {});

std::vector<Ref> AddSplit(Patch& patch, int64_t opset, Ref input, int64_t axis, const Dims& sizes);

// A constant second input with which Reshape (allowzero = 0) turns `from` into `to` in every run,
// empty tensors included: 0 copies a size, and -1 stands for one beside sizes that can't be 0.
std::optional<Dims> ConstantReshapeTarget(const Facts& from, const Shape& to);

// One Reshape, Squeeze or Unsqueeze with constant arguments that does the same, if there is one.
std::optional<Ref> AddReshape(Patch& patch, int64_t opset, Ref input, const Facts& from,
                              const Shape& to);

}  // namespace onnxmill::internal
