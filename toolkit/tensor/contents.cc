#include "toolkit/tensor/contents.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/tensor/storage.h"
#include "toolkit/tensor/tiles.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

using Group = std::vector<size_t>;

// Unlike Native(), this view depends on the type and the dimensions alone.
Tensor ByElement(const Tensor& tensor) {
  return BitWidth(tensor.type()) >= 8 ? tensor
                                      : tensor.Viewed(DataType::kUint8, {tensor.byte_size()});
}

// Hashes a small box from the middle, which is cheap to read in any storage order.
absl::StatusOr<uint64_t> HashSample(const Tensor& tensor) {
  if (tensor.strings()) return tensor.description_hash();
  const Tensor elements = ByElement(tensor);
  Box box = Box::Whole(elements.dims());
  int64_t room = 256;
  for (int axis = elements.rank() - 1; axis >= 0; --axis) {
    box.extent[axis] = std::min(box.extent[axis], axis == 0 ? room : std::min<int64_t>(room, 64));
    box.start[axis] = (elements.dims()[axis] - box.extent[axis]) / 2;
    room /= std::max<int64_t>(box.extent[axis], 1);
  }
  const int64_t bytes = PackedBytes(elements.type(), box.element_count());
  const Scratch sample(bytes);
  MILL_RETURN_IF_ERROR(elements.ReadBox(box, sample.data()));
  return kernels::Hash(sample.data(), bytes);
}

absl::StatusOr<uint64_t> HashAll(const Tensor& tensor, Resources& resources) {
  if (tensor.strings()) return tensor.description_hash();
  // The tiles of a plain tensor of this shape, so that the sum is the same in any storage order.
  const Tensor elements = ByElement(tensor);
  const Tensor plain = Tensor::FromRange(elements.type(), elements.dims(), {}, tensor.byte_size());
  const Tiles tiles(plain, resources.slab_bytes());
  std::atomic<uint64_t> sum = 0;
  MILL_RETURN_IF_ERROR(resources.ParallelFor(tiles.size(), [&](int64_t index) -> absl::Status {
    const int64_t bytes = PackedBytes(elements.type(), tiles[index].element_count());
    const Scratch slab(bytes);
    MILL_RETURN_IF_ERROR(elements.ReadBox(tiles[index], slab.data()));
    sum += kernels::Hash(slab.data(), bytes, index);
    return absl::OkStatus();
  }));
  return sum.load();
}

// Splits a group by a key and drops the members that end up alone. Order is kept.
absl::StatusOr<std::vector<Group>> Split(const Group& group,
                                         absl::FunctionRef<absl::StatusOr<uint64_t>(size_t)> key) {
  std::vector<Group> parts;
  if (group.size() < 2) return parts;
  absl::flat_hash_map<uint64_t, size_t> part_of_key;
  for (const size_t index : group) {
    MILL_ASSIGN_OR_RETURN(const uint64_t value, key(index));
    const auto [entry, is_new] = part_of_key.try_emplace(value, parts.size());
    if (is_new) parts.emplace_back();
    parts[entry->second].push_back(index);
  }
  std::erase_if(parts, [](const Group& part) { return part.size() < 2; });
  return parts;
}

class CopyFinder {
 public:
  CopyFinder(const std::vector<Tensor>& tensors, Resources& resources)
      : tensors_(tensors), resources_(resources), first_(tensors.size()) {
    std::iota(first_.begin(), first_.end(), 0);
  }

  absl::StatusOr<std::vector<size_t>> Run() && {
    MILL_ASSIGN_OR_RETURN(const auto same_shape, Split(first_, [&](size_t i) {
                            return absl::HashOf(tensors_[i].type(), tensors_[i].dims());
                          }));
    for (const Group& group : same_shape) {
      MILL_ASSIGN_OR_RETURN(const auto alike,
                            Split(group, [&](size_t i) { return HashSample(tensors_[i]); }));
      for (const Group& candidates : alike) MILL_RETURN_IF_ERROR(MatchCopies(candidates));
    }
    return std::move(first_);
  }

 private:
  // True copies are the common case, and cost one comparison each. Only the rest are hashed.
  absl::Status MatchCopies(const Group& candidates) {
    MILL_ASSIGN_OR_RETURN(const Group rest, MatchFirst(candidates));
    MILL_ASSIGN_OR_RETURN(auto same_hash,
                          Split(rest, [&](size_t i) { return HashAll(tensors_[i], resources_); }));
    for (Group& group : same_hash) {
      while (!group.empty()) {
        MILL_ASSIGN_OR_RETURN(group, MatchFirst(group));
      }
    }
    return absl::OkStatus();
  }

  // Returns the members that differ from the first.
  absl::StatusOr<Group> MatchFirst(const Group& group) {
    Group rest;
    for (size_t i = 1; i < group.size(); ++i) {
      MILL_ASSIGN_OR_RETURN(const bool same,
                            SameContents(tensors_[group[0]], tensors_[group[i]], resources_));
      if (same) {
        first_[group[i]] = group[0];
      } else {
        rest.push_back(group[i]);
      }
    }
    return rest;
  }

  const std::vector<Tensor>& tensors_;
  Resources& resources_;
  std::vector<size_t> first_;
};

}  // namespace

absl::StatusOr<kernels::Range> ValueRange(const Tensor& tensor, Resources& resources) {
  const TensorStorage& storage = tensor.storage();
  if (const std::lock_guard lock(storage.mutex);
      storage.value_range && storage.value_range->first == tensor.type()) {
    return storage.value_range->second;
  }
  kernels::Range range;
  std::mutex mutex;
  const Tensor floats = Converted(tensor, DataType::kFloat);
  const Tensor native = floats.Native().type() == DataType::kFloat ? floats.Native() : floats;
  MILL_RETURN_IF_ERROR(ForEachTile(native, resources, [&](const Box& box, const std::byte* data) {
    const auto part = kernels::FindRange(reinterpret_cast<const float*>(data), box.element_count());
    const std::lock_guard lock(mutex);
    range.Merge(part);
    return absl::OkStatus();
  }));
  const std::lock_guard lock(storage.mutex);
  storage.value_range = {tensor.type(), range};
  return range;
}

absl::StatusOr<bool> SameContents(const Tensor& a, const Tensor& b, Resources& resources) {
  if (a == b) return true;
  if (a.type() != b.type() || a.dims() != b.dims() || a.byte_size() != b.byte_size()) return false;
  if (a.strings() || (a.buffer() && b.buffer())) return false;
  // A transposed tensor needs its square tiles; a plain one can follow any.
  const bool b_leads = std::ranges::is_sorted(a.storage_order());
  const Tensor leader = ByElement(b_leads ? b : a);
  const Tensor follower = ByElement(b_leads ? a : b);
  std::atomic<bool> differs = false;
  const absl::Status status =
      ForEachTile(leader, resources, [&](const Box& box, const std::byte* data) -> absl::Status {
        const int64_t bytes = PackedBytes(leader.type(), box.element_count());
        const Scratch other(bytes);
        MILL_RETURN_IF_ERROR(follower.ReadBox(box, other.data()));
        if (std::memcmp(data, other.data(), bytes) == 0) return absl::OkStatus();
        differs = true;
        return absl::CancelledError();
      });
  if (differs) return false;
  MILL_RETURN_IF_ERROR(status);
  return true;
}

absl::StatusOr<std::vector<size_t>> FindFirstCopies(const std::vector<Tensor>& tensors,
                                                    Resources& resources) {
  return CopyFinder(tensors, resources).Run();
}

}  // namespace onnxmill::internal
