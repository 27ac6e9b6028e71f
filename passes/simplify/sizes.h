#pragma once

#include <cstdint>

#include "toolkit/ir/graph.h"

namespace onnxmill::internal {

// A constant of this size or more is a weight: it is kept once, and no rewrite copies it.
inline constexpr int64_t kWeightBytes = 1024;

// Whether a rewrite may put a changed version of this constant in place of one of its uses.
inline bool MayChangeConstant(const Value& value) {
  return value.constant() &&
         (value.uses().size() == 1 || value.constant()->byte_size() < kWeightBytes);
}

// Reading a recipe recurses into its operands, so rewrites must not pile up steps without end.
bool IsSimpleRecipe(const Tensor& tensor);

// Merging lists of operands without end would take quadratic time on a chain.
inline constexpr int kMaxMergedOperands = 64;

}  // namespace onnxmill::internal
