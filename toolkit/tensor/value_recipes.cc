#include "toolkit/tensor/value_recipes.h"

#include <algorithm>

#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/cast.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

// One side of the conversion is float32.
class CastRecipe : public Recipe {
 public:
  CastRecipe(const Tensor& tensor, DataType type)
      : Recipe({"cast", {}, {tensor}, type, tensor.dims()}) {}

  Effect effect() const override { return Effect::kPermutes; }

  absl::Status Compute(const Box& box, void* out) const override {
    const int64_t count = box.element_count();
    const Scratch in(PackedBytes(operand(0).type(), count));
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(box, in.data()));
    if (type() == DataType::kFloat) {
      ToFloat(in, count, static_cast<float*>(out));
    } else {
      FromFloat(in.data<float>(), count, out);
    }
    return absl::OkStatus();
  }

 private:
  void ToFloat(const Scratch& in, int64_t count, float* out) const {
    switch (operand(0).type()) {
      case DataType::kFloat16:
        return kernels::HalfToFloat(in.data<uint16_t>(), count, out);
      case DataType::kBfloat16:
        return kernels::BfloatToFloat(in.data<uint16_t>(), count, out);
      default:
        std::copy_n(in.data<double>(), count, out);
    }
  }

  void FromFloat(const float* in, int64_t count, void* out) const {
    switch (type()) {
      case DataType::kFloat16:
        return kernels::FloatToHalf(in, count, static_cast<uint16_t*>(out));
      case DataType::kBfloat16:
        return kernels::FloatToBfloat(in, count, static_cast<uint16_t*>(out));
      default:
        std::copy_n(in, count, static_cast<double*>(out));
    }
  }
};

// Both operands are float32.
class ScaleRecipe : public Recipe {
 public:
  ScaleRecipe(const Tensor& tensor, const Tensor& factors)
      : Recipe({"scale", {}, {tensor, factors}, tensor.type(), tensor.dims()}) {}

  Effect effect() const override { return Effect::kLocal; }

  absl::Status Compute(const Box& box, void* out) const override {
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(box, out));
    Box part = box;
    for (size_t axis = 0; axis < dims().size(); ++axis) {
      if (operand(1).dims()[axis] != 1) continue;
      part.start[axis] = 0;
      part.extent[axis] = 1;
    }
    const Scratch factors(PackedBytes(DataType::kFloat, part.element_count()));
    MILL_RETURN_IF_ERROR(operand(1).ReadBox(part, factors.data()));

    Dims strides = Strides(part.extent);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (part.extent[axis] == 1) strides[axis] = 0;
    }
    // A row is the last axis, or all the trailing axes that share one factor.
    Dims rows = box.extent;
    const bool per_element = !strides.empty() && strides.back() != 0;
    int64_t length = 1;
    while (!rows.empty() && (per_element ? length == 1 : strides[rows.size() - 1] == 0)) {
      length *= rows.back();
      rows.pop_back();
    }
    auto* row = static_cast<float*>(out);
    ForEachOffset(rows, strides, [&](int64_t offset) {
      const float* factor = factors.data<float>() + offset;
      for (int64_t i = 0; i < length; ++i) row[i] *= factor[per_element ? i : 0];
      row += length;
    });
    return absl::OkStatus();
  }
};

}  // namespace

Tensor Converted(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  // Converting below a reshape keeps the tiles that suit the recipes underneath.
  if (const Tensor native = tensor.Native(); native.type() == tensor.type() && native != tensor) {
    return Converted(native, type).Reshaped(tensor.dims());
  }
  const auto* inner = dynamic_cast<const CastRecipe*>(tensor.recipe());
  if (inner && inner->type() == tensor.type() &&
      BitWidth(inner->operand(0).type()) < BitWidth(tensor.type())) {
    return Converted(inner->operand(0), type);
  }
  const Tensor from = type == DataType::kFloat ? tensor : Converted(tensor, DataType::kFloat);
  return Tensor::FromRecipe(std::make_shared<CastRecipe>(from, type));
}

Tensor Scaled(const Tensor& tensor, const Tensor& factors) {
  const Tensor product = Tensor::FromRecipe(std::make_shared<ScaleRecipe>(
      Converted(tensor, DataType::kFloat), Converted(factors, DataType::kFloat)));
  return Converted(product, tensor.type());
}

}  // namespace onnxmill::internal
