#include "passes/quantize/constant_codes.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <memory>
#include <span>

#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

class CodesRecipe : public Recipe {
 public:
  CodesRecipe(const Grid& grid, const Tensor& floats)
      : Recipe({"codes on a grid",
                {std::bit_cast<int32_t>(grid.scale), grid.zero_point},
                {floats},
                grid.type(),
                floats.dims()}),
        grid_(grid) {}

  absl::Status Compute(const Box& box, void* out) const override {
    const Scratch bytes(box.element_count() * sizeof(float));
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(box, bytes.data()));
    const std::span<const float> floats(bytes.data<float>(), box.element_count());
    const auto code = [&](float it) {
      const float steps = std::nearbyint(it / grid_.scale) + static_cast<float>(grid_.zero_point);
      return static_cast<int>(
          std::clamp<float>(steps, 0, static_cast<float>(grid_.highest_code())));
    };
    if (grid_.bits == 8) {
      std::ranges::transform(floats, static_cast<uint8_t*>(out), code);
    } else {
      std::ranges::transform(floats, static_cast<uint16_t*>(out), code);
    }
    return absl::OkStatus();
  }
  Effect effect() const override { return Effect::kLocal; }

 private:
  Grid grid_;
};

class LimitedRecipe : public Recipe {
 public:
  LimitedRecipe(const Tensor& floats, float limit)
      : Recipe(
            {"limited", {std::bit_cast<int32_t>(limit)}, {floats}, floats.type(), floats.dims()}),
        limit_(limit) {}

  absl::Status Compute(const Box& box, void* out) const override {
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(box, out));
    for (float& it : std::span(static_cast<float*>(out), box.element_count()))
      it = std::clamp(it, -limit_, limit_);
    return absl::OkStatus();
  }
  Effect effect() const override { return Effect::kLocal; }

 private:
  float limit_;
};

}  // namespace

Grid GridOfConstant(const kernels::Range& range, int bits) {
  const float step = std::ldexp(std::abs(range.min), 1 - bits);
  if (range.min != range.max || step < FLT_MIN) return {range, bits};
  return {step, range.min < 0 ? 1 << (bits - 1) : 0, bits};
}

Tensor CodesOn(const Grid& grid, const Tensor& constant) {
  return Tensor::FromRecipe(std::make_shared<CodesRecipe>(grid, constant));
}

Tensor Limited(const Tensor& constant, float limit) {
  return Tensor::FromRecipe(std::make_shared<LimitedRecipe>(constant, limit));
}

}  // namespace onnxmill::internal
