#include "toolkit/tensor/recipe.h"

#include <numeric>

#include "toolkit/base/status.h"

namespace onnxmill::internal {

std::vector<int> NaturalOrder(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<int> Recipe::StorageOrder() const {
  const int rank = static_cast<int>(dims().size());
  const bool follows = !description_.operands.empty() && operand(0).rank() == rank;
  return follows ? operand(0).storage_order() : NaturalOrder(rank);
}

absl::Status Recipe::Prepare(Resources& resources) const {
  for (const Tensor& tensor : description_.operands) {
    MILL_RETURN_IF_ERROR(tensor.Prepare(resources));
  }
  return absl::OkStatus();
}

void Recipe::Release() const {
  for (const Tensor& tensor : description_.operands) tensor.Release();
}

}  // namespace onnxmill::internal
