#include "toolkit/tensor/tiles.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

// Contiguous tiles stay in the CPU's cache between the steps of a recipe. Square ones are larger,
// since each of their rows costs a system call.
constexpr int64_t kContiguousTileBytes = 1 << 20;
constexpr int64_t kSquareTileBytes = 16 << 20;

// Widens `extent` along `order`, fastest axis first, up to `limit` elements.
void Grow(const Dims& dims, const std::vector<int>& order, int64_t limit, Dims& extent) {
  for (const int axis : std::views::reverse(order)) {
    const int64_t others = ElementCount(extent) / extent[axis];
    extent[axis] = std::max(extent[axis], std::min(limit / others, dims[axis]));
    if (extent[axis] < dims[axis]) return;
  }
}

}  // namespace

Tiles::Tiles(const Tensor& tensor, int64_t slab_bytes)
    : dims_(tensor.dims()), extent_(dims_.size(), 1) {
  const std::vector<int> stored = tensor.storage_order();
  const std::vector<int> natural = NaturalOrder(tensor.rank());
  const bool contiguous = stored == natural;
  const int64_t bytes = std::min(slab_bytes, contiguous ? kContiguousTileBytes : kSquareTileBytes);
  const int64_t limit = bytes / std::max(4, BitWidth(tensor.type()) / 8);
  if (!contiguous) Grow(dims_, stored, std::llround(std::sqrt(limit)), extent_);
  Grow(dims_, natural, limit, extent_);
  Grow(dims_, stored, limit, extent_);
  for (size_t axis = 0; axis < dims_.size(); ++axis) {
    counts_.push_back(DivideUp(dims_[axis], extent_[axis]));
  }
}

Box Tiles::operator[](int64_t index) const {
  Box box = Box::Whole(dims_);
  for (int axis = static_cast<int>(dims_.size()) - 1; axis >= 0; --axis) {
    box.start[axis] = index % counts_[axis] * extent_[axis];
    box.extent[axis] = std::min(extent_[axis], dims_[axis] - box.start[axis]);
    index /= counts_[axis];
  }
  return box;
}

absl::Status ForEachTile(const Tensor& tensor, Resources& resources,
                         absl::FunctionRef<absl::Status(const Box&, const std::byte*)> visit) {
  const absl::Cleanup release = [&] { tensor.Release(); };
  MILL_RETURN_IF_ERROR(tensor.Prepare(resources));
  const Tiles tiles(tensor, resources.slab_bytes());
  return resources.ParallelFor(tiles.size(), [&](int64_t index) -> absl::Status {
    const Box box = tiles[index];
    const Scratch slab(PackedBytes(tensor.type(), box.element_count()));
    MILL_RETURN_IF_ERROR(tensor.ReadBox(box, slab.data()));
    return visit(box, slab.data());
  });
}

}  // namespace onnxmill::internal
