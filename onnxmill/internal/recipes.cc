// The tensors that are made of others. The recipes trust their arguments, so these check them.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "onnxmill/internal/access.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill {
namespace {

using internal::Access;
using internal::UsageError;

// Reading recurses through the recipes, so a longer chain could overflow a thread's stack.
constexpr int kDeepestRecipe = 1000;

absl::StatusOr<Tensor> WrapRecipe(internal::Tensor tensor) {
  if (tensor.recipe_depth() <= kDeepestRecipe) return Access::Wrap(std::move(tensor));
  return UsageError("a tensor can be made in at most ", kDeepestRecipe,
                    " steps, one upon the other; to join many parts, pass them all at once");
}

absl::Status CheckWholeBytes(const internal::Tensor& tensor) {
  if (BitWidth(tensor.type()) >= 8) return absl::OkStatus();
  return UsageError("the elements of ", Describe(tensor), " can't be rearranged");
}

absl::StatusOr<int> FindAxis(const internal::Tensor& tensor, int64_t axis) {
  MILL_RETURN_IF_ERROR(CheckWholeBytes(tensor));
  if (const auto found = internal::NormalizeAxis(axis, tensor.rank()))
    return static_cast<int>(*found);
  return UsageError(Describe(tensor), " has no axis ", axis);
}

}  // namespace

absl::StatusOr<Tensor> Tensor::Transposed(const std::vector<int64_t>& permutation) const {
  MILL_RETURN_IF_ERROR(CheckWholeBytes(*inner_));
  std::vector<int64_t> axes;
  for (const int64_t axis : permutation) {
    MILL_ASSIGN_OR_RETURN(axes.emplace_back(), FindAxis(*inner_, axis));
  }
  if (!std::ranges::is_permutation(axes, std::views::iota(0, inner_->rank())))
    return UsageError("[", absl::StrJoin(permutation, ","), "] is no order of the axes of ",
                      Describe(*inner_));
  return WrapRecipe(internal::Transposed(*inner_, axes));
}

absl::StatusOr<Tensor> Tensor::Reshaped(std::vector<int64_t> dims) const {
  if (internal::CheckedElementCount(dims) != inner_->element_count())
    return UsageError(Describe(*inner_), " can't have the shape [", absl::StrJoin(dims, ","), "]");
  return Access::Wrap(inner_->Reshaped(std::move(dims)));
}

absl::StatusOr<Tensor> Tensor::Cast(DataType type) const {
  const auto to = static_cast<internal::DataType>(type);
  if (to == inner_->type()) return *this;
  if (!IsFloat(to) || !IsFloat(inner_->type()))
    return UsageError(Describe(*inner_), " can't be cast to ", TypeName(to),
                      "; both must be float types");
  return WrapRecipe(Converted(*inner_, to));
}

absl::StatusOr<Tensor> Tensor::Sliced(int64_t axis, int64_t begin, int64_t end) const {
  MILL_ASSIGN_OR_RETURN(const int found, FindAxis(*inner_, axis));
  if (begin < 0 || begin > end || end > inner_->dims()[found])
    return UsageError(begin, " to ", end, " is no part of axis ", axis, " of ", Describe(*inner_));
  return WrapRecipe(internal::Sliced(*inner_, found, begin, end));
}

absl::StatusOr<Tensor> Tensor::Concatenate(const std::vector<Tensor>& parts, int64_t axis) {
  if (parts.empty()) return UsageError("there is nothing to concatenate");
  const internal::Tensor& first = Access::Of(parts[0]);
  MILL_ASSIGN_OR_RETURN(const int found, FindAxis(first, axis));
  std::vector<internal::Tensor> inner;
  for (const Tensor& part : parts) {
    const internal::Tensor& next = inner.emplace_back(Access::Of(part));
    internal::Dims dims = next.dims();
    if (next.rank() == first.rank()) dims[found] = first.dims()[found];
    if (dims != first.dims() || next.type() != first.type())
      return UsageError(Describe(first), " and ", Describe(next), " can't be joined along axis ",
                        axis);
  }
  return WrapRecipe(Concatenated(inner, found));
}

}  // namespace onnxmill
