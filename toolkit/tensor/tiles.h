#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "toolkit/base/resources.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// Cuts a tensor into boxes that each fit a slab. Where the tensor is stored in its own order they
// are contiguous; under a transpose they are near-square, so that both reading and writing one
// takes long runs, and every byte of the source is read once.
class Tiles {
 public:
  // Elements count as at least four bytes, since recipes compute in float32.
  Tiles(const Tensor& tensor, int64_t slab_bytes);

  int64_t size() const { return ElementCount(counts_); }
  Box operator[](int64_t index) const;

 private:
  Dims dims_;
  Dims extent_;
  Dims counts_;
};

// Reads the whole tensor, which needs elements of whole bytes, and hands each tile to `visit`, from
// several threads and in no fixed order.
absl::Status ForEachTile(const Tensor& tensor, Resources& resources,
                         absl::FunctionRef<absl::Status(const Box&, const std::byte*)> visit);

}  // namespace onnxmill::internal
