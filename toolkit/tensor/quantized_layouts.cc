#include "toolkit/tensor/quantized_layouts.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/quantize.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/quantized_pieces.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {
namespace {

class FilledRecipe : public Recipe {
 public:
  FilledRecipe(DataType type, Dims dims, uint8_t code)
      : Recipe({"filled", {code}, {}, type, std::move(dims)}) {}

  absl::Status Compute(const Box& box, void* out) const override {
    std::memset(out, static_cast<int>(parameters()[0]), box.element_count());
    return absl::OkStatus();
  }
};

class UnpackedRecipe : public Recipe {
 public:
  UnpackedRecipe(const Tensor& rows, int bits, int64_t count, bool is_centred)
      : Recipe({"unpacked",
                {bits},
                {rows},
                is_centred ? DataType::kInt8 : DataType::kUint8,
                {rows.dims()[0], count}}) {}

  absl::Status Compute(const Box& box, void* out) const override {
    const int64_t bits = parameters()[0];
    const int centre = type() == DataType::kInt8 ? 1 << (bits - 1) : 0;
    const int64_t first = box.start[1] * bits / 8;
    const int64_t width = DivideUp((box.start[1] + box.extent[1]) * bits, 8) - first;
    const Box source{{box.start[0], first}, {box.extent[0], width}};
    const Scratch bytes(source.element_count());
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(source, bytes.data()));
    auto* code = static_cast<uint8_t*>(out);
    for (int64_t row = 0; row < box.extent[0]; ++row) {
      const uint8_t* packed = bytes.data<uint8_t>() + row * width;
      for (int64_t i = 0, bit = box.start[1] * bits % 8; i < box.extent[1]; ++i, bit += bits)
        *code++ = ((packed[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1)) - centre;
    }
    return absl::OkStatus();
  }
};

// The same elements, in square tiles. A tile of a few long rows would cut through every block that
// it touches, and search it whole where the scales are too many to keep.
class SquareTilesRecipe : public Recipe {
 public:
  explicit SquareTilesRecipe(const Tensor& matrix)
      : Recipe({"square tiles", {}, {matrix}, matrix.type(), matrix.dims()}) {}

  absl::Status Compute(const Box& box, void* out) const override {
    return operand(0).ReadBox(box, out);
  }
  std::vector<int> StorageOrder() const override { return {1, 0}; }
};

// Rows 2i and 2i + 1 side by side. Unlike a reshape, it reads a box as two boxes.
class RowPairsRecipe : public Recipe {
 public:
  explicit RowPairsRecipe(const Tensor& codes)
      : Recipe(
            {"row pairs", {}, {codes}, codes.type(), {codes.dims()[0] / 2, codes.dims()[1] * 2}}) {}

  absl::Status Compute(const Box& box, void* out) const override {
    const int64_t width = operand(0).dims()[1];
    for (const int64_t side : {0, 1}) {
      const int64_t begin = std::max(box.start[1], side * width);
      const int64_t count = std::min(box.start[1] + box.extent[1], (side + 1) * width) - begin;
      if (count <= 0) continue;
      const Box source{{2 * box.start[0], begin - side * width}, {2 * box.extent[0], count}};
      const Scratch rows(source.element_count());
      MILL_RETURN_IF_ERROR(operand(0).ReadBox(source, rows.data()));
      for (int64_t row = 0; row < box.extent[0]; ++row) {
        std::memcpy(static_cast<std::byte*>(out) + row * box.extent[1] + begin - box.start[1],
                    rows.data() + (2 * row + side) * count, count);
      }
    }
    return absl::OkStatus();
  }
};

// The rows have an even length.
class NibblesRecipe : public Recipe {
 public:
  explicit NibblesRecipe(const Tensor& codes)
      : Recipe({"nibbles", {}, {codes}, DataType::kUint8, {codes.dims()[0], codes.dims()[1] / 2}}) {
  }

  absl::Status Compute(const Box& box, void* out) const override {
    const Box source{{box.start[0], 2 * box.start[1]}, {box.extent[0], 2 * box.extent[1]}};
    const Scratch codes(source.element_count());
    MILL_RETURN_IF_ERROR(operand(0).ReadBox(source, codes.data()));
    kernels::PackNibbles(codes.data<uint8_t>(), box.element_count(), static_cast<uint8_t*>(out));
    return absl::OkStatus();
  }
};

template <typename Step>
Tensor Through(const Tensor& tensor) {
  return Tensor::FromRecipe(std::make_shared<Step>(tensor));
}

// The same elements in the same order, in rows of an even length.
Tensor InEvenRows(const Tensor& codes) {
  if (codes.dims()[1] % 2 == 0) return codes;
  if (codes.dims()[0] % 2 == 0) return Through<RowPairsRecipe>(codes);
  return PaddedRows(codes.Reshaped({1, codes.element_count()}), 2);
}

}  // namespace

Tensor AsTypedCodes(const Tensor& codes, int bits) {
  constexpr int64_t kLongRow = 4096;
  Tensor tiled = codes.dims()[1] > kLongRow ? Through<SquareTilesRecipe>(codes) : codes;
  if (bits == 8) return tiled;
  const DataType type = codes.type() == DataType::kInt8 ? DataType::kInt4 : DataType::kUint4;
  return Through<NibblesRecipe>(InEvenRows(tiled)).Viewed(type, codes.dims());
}

Tensor AsPackedRows(const Tensor& codes, int bits, int64_t multiple) {
  const Tensor padded = PaddedRows(codes, multiple);
  return bits == 8 ? padded : Through<NibblesRecipe>(padded);
}

Tensor FromPackedRows(const Tensor& rows, int bits, int64_t count, bool is_centred) {
  return Tensor::FromRecipe(std::make_shared<UnpackedRecipe>(rows, bits, count, is_centred));
}

Tensor PaddedRows(const Tensor& codes, int64_t multiple) {
  const int64_t missing = DivideUp(codes.dims()[1], multiple) * multiple - codes.dims()[1];
  if (missing == 0) return codes;
  return Concatenated({codes, FilledCodes(codes.type(), {codes.dims()[0], missing}, 0)}, 1);
}

Tensor FilledCodes(DataType type, Dims dims, uint8_t code) {
  return Tensor::FromRecipe(std::make_shared<FilledRecipe>(type, std::move(dims), code));
}

}  // namespace onnxmill::internal
