#include "toolkit/tensor/layout_recipes.h"

#include <algorithm>
#include <cstring>

#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/transpose.h"
#include "toolkit/tensor/axes.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

class TransposeRecipe : public Recipe {
 public:
  TransposeRecipe(const Tensor& tensor, const std::vector<int64_t>& permutation)
      : Recipe({"transpose",
                permutation,
                {tensor},
                tensor.type(),
                Permuted(tensor.dims(), permutation)}),
        inverse_(InversePermutation(permutation)) {}

  Effect effect() const override { return Effect::kPermutes; }

  absl::Status Compute(const Box& box, void* out) const override {
    const int64_t width = BitWidth(type()) / 8;
    const Box source{Permuted(box.start, inverse_), Permuted(box.extent, inverse_)};
    const Scratch in(box.element_count() * width);
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(source, in.data()));

    // The source's last axis and the result's span the planes that the kernel transposes.
    const Dims in_strides = Permuted(Strides(source.extent), parameters());
    const Dims out_strides = Strides(box.extent);
    const int64_t along_in = inverse_.back();
    const int64_t along_out = std::ssize(box.extent) - 1;
    Dims planes = box.extent;
    planes[along_in] = planes[along_out] = 1;
    const Dims plane_strides = Strides(planes);
    int64_t plane = 0;
    ForEachOffset(planes, in_strides, [&](int64_t in_offset) {
      int64_t out_offset = 0;
      for (size_t axis = 0; axis < planes.size(); ++axis) {
        out_offset += plane / plane_strides[axis] % planes[axis] * out_strides[axis];
      }
      ++plane;
      const std::byte* from = in.data() + in_offset * width;
      std::byte* to = static_cast<std::byte*>(out) + out_offset * width;
      if (along_in == along_out) {
        std::memcpy(to, from, box.extent[along_out] * width);
      } else {
        kernels::Transpose(from, in_strides[along_out], box.extent[along_out], box.extent[along_in],
                           width, to, out_strides[along_in]);
      }
    });
    return absl::OkStatus();
  }

  std::vector<int> StorageOrder() const override {
    std::vector<int> order = operand(0).storage_order();
    for (int& axis : order) axis = static_cast<int>(inverse_[axis]);
    return order;
  }

 private:
  std::vector<int64_t> inverse_;
};

class SliceRecipe : public Recipe {
 public:
  SliceRecipe(const Tensor& tensor, int axis, int64_t begin, Dims dims)
      : Recipe({"slice", {axis, begin}, {tensor}, tensor.type(), std::move(dims)}) {}

  Effect effect() const override { return Effect::kLocal; }

  absl::Status Compute(const Box& box, void* out) const override {
    Box source = box;
    source.start[parameters()[0]] += parameters()[1];
    return operand(0).ReadBox(source, out);
  }
};

class ConcatRecipe : public Recipe {
 public:
  ConcatRecipe(const std::vector<Tensor>& parts, int axis, Dims dims)
      : Recipe({"concat", {axis}, parts, parts[0].type(), std::move(dims)}) {}

  Effect effect() const override { return Effect::kLocal; }

  absl::Status Compute(const Box& box, void* out) const override {
    const int64_t axis = parameters()[0];
    int64_t part_end = 0;
    for (const Tensor& part : description().operands) {
      const int64_t part_begin = std::exchange(part_end, part_end + part.dims()[axis]);
      const int64_t begin = std::max(part_begin, box.start[axis]);
      const int64_t end = std::min(part_end, box.start[axis] + box.extent[axis]);
      if (begin >= end) continue;
      Box source = box;
      source.start[axis] = begin - part_begin;
      source.extent[axis] = end - begin;
      if (source.extent == box.extent) return part.ReadBox(source, out);
      Box destination = Box::Whole(source.extent);
      destination.start[axis] = begin - box.start[axis];
      MILL_RETURN_IF_ERROR(CopyPart(part, source, destination, box.extent, out));
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status CopyPart(const Tensor& part, const Box& source, const Box& destination,
                               const Dims& out_dims, void* out) {
    const int64_t width = BitWidth(part.type()) / 8;
    const Scratch piece(source.element_count() * width);
    MILL_RETURN_IF_ERROR(part.ReadBox(source, piece.data()));
    const std::byte* next = piece.data();
    return ForEachRun(destination, out_dims, [&](int64_t position, int64_t length) {
      std::memcpy(static_cast<std::byte*>(out) + position * width, next, length * width);
      next += length * width;
      return absl::OkStatus();
    });
  }
};

}  // namespace

Tensor Transposed(const Tensor& tensor, const std::vector<int64_t>& permutation) {
  const auto* inner = dynamic_cast<const TransposeRecipe*>(tensor.recipe());
  if (inner && tensor == tensor.Native()) {
    return Transposed(inner->operand(0), Permuted(inner->parameters(), permutation));
  }
  std::vector<int64_t> moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return tensor.dims()[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return tensor.Reshaped(Permuted(tensor.dims(), permutation));
  return Tensor::FromRecipe(std::make_shared<TransposeRecipe>(tensor, permutation));
}

Tensor Sliced(const Tensor& tensor, int axis, int64_t begin, int64_t end) {
  Dims dims = tensor.dims();
  dims[axis] = end - begin;
  if (dims == tensor.dims()) return tensor;
  return Tensor::FromRecipe(std::make_shared<SliceRecipe>(tensor, axis, begin, std::move(dims)));
}

Tensor Concatenated(const std::vector<Tensor>& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Dims dims = parts[0].dims();
  dims[axis] = 0;
  for (const Tensor& part : parts) dims[axis] += part.dims()[axis];
  return Tensor::FromRecipe(std::make_shared<ConcatRecipe>(parts, axis, std::move(dims)));
}

}  // namespace onnxmill::internal
