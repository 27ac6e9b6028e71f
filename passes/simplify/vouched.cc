#include "passes/simplify/vouched.h"

#include <algorithm>
#include <cmath>

#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// They copy elements or compare them with zero, so the values can't matter.
bool OnlySelects(const Node& node) {
  if (node.Is("Pad")) return node.String("mode", "constant") != "wrap";
  return HasTrait(node, trait::kFoldsAnyValues);
}

// The table leaves out the normalizations, which lose a variance beside a large mean, and operators
// with many modes that a model seldom applies to constants alone, such as Attention and the
// recurrent ones.
bool Computes(const Node& node) {
  // Releases differ on how they round and saturate into the narrowest types.
  if (HasTrait(node, trait::kCasts)) {
    const DataType to = node.Is("Cast") ? CastTarget(node) : node.input(1)->constant()->type();
    return IsNumber(to);
  }
  // A power of integers goes through a double.
  if (node.Is("Pow")) return IsFloat(node.input(0)->constant()->type());
  return HasTrait(node, trait::kFolds);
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
  const bool has_lists = node.Is("Resize") || HasTrait(node, trait::kReduces);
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
