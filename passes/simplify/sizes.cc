#include "passes/simplify/sizes.h"

#include <algorithm>

#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

constexpr int kMaxRecipeSteps = 64;

bool FitsSteps(const Tensor& tensor, int& steps_left) {
  if (!tensor.recipe()) return true;
  --steps_left;
  return steps_left >= 0 &&
         std::ranges::all_of(tensor.recipe()->description().operands,
                             [&](const Tensor& operand) { return FitsSteps(operand, steps_left); });
}

}  // namespace

bool IsSimpleRecipe(const Tensor& tensor) {
  int steps_left = kMaxRecipeSteps;
  return FitsSteps(tensor, steps_left);
}

}  // namespace onnxmill::internal
