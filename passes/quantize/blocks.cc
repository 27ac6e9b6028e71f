#include "passes/quantize/blocks.h"

#include <utility>

#include "toolkit/rewrite/build.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/quantized_layouts.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// Blocked DequantizeLinear. A matrix that is multiplied is stored as [K, N], where a runtime
// can fuse it with the product as it loads the model; a table as [entries, width].
class StandardForm {
 public:
  StandardForm(const Weight& weight, const QuantizeSupport& support)
      : weight_(weight),
        quantized_(weight.quantized),
        bits_(weight.scheme->bits),
        support_(support) {}

  absl::Status Lower(const WeightUse& use, Lowering& lowering) const {
    Patch patch;
    const BlockOperands w = Add(patch);
    if (use.kind != Kind::kLookup) {
      const Ref operand = AddTransposeIf(use.crosswise, patch, Dequantize(patch, w, BlockAxis()));
      return lowering.ReplaceOperand(use, operand, std::move(patch));
    }
    Ref rows;
    if (use.crosswise) {
      const Ref whole = Dequantize(patch, w, BlockAxis());
      rows = patch.Add(
          {"Gather"}, {AddTransposeIf(weight_.IsOnlyLookedUp(), patch, whole), use.node->input(1)});
    } else {
      rows = LookUp(patch, w, *use.node);
    }
    patch.Replace(use.node->output(), rows);
    return lowering.Commit(std::move(patch), *use.node);
  }

 private:
  BlockOperands Add(Patch& patch) const {
    const auto stored = [&](const Tensor& it) {
      return weight_.IsOnlyLookedUp() ? Turned(it) : it;
    };
    const Tensor& zero_points = quantized_.zero_points;
    return AddBlockOperands(patch, weight_, AsTypedCodes(stored(quantized_.codes), bits_),
                            stored(quantized_.scales),
                            zero_points ? AsTypedCodes(stored(zero_points), bits_) : Tensor());
  }

  int BlockAxis() const { return weight_.IsOnlyLookedUp() ? 1 : support_.BlockAxis(weight_); }

  Ref Dequantize(Patch& patch, const BlockOperands& w, int axis) const {
    return patch.Add({"DequantizeLinear", {{"axis", axis}, {"block_size", quantized_.block_size}}},
                     {w.codes, w.scales, w.zero_points});
  }

  // Dequantizes only the rows that are asked for. Gather takes no 4-bit types, so they are cast to
  // bytes, which a runtime does once, as it loads the model.
  Ref LookUp(Patch& patch, const BlockOperands& w, const Node& lookup) const {
    Value* indices = lookup.input(1);
    const DataType bytes = quantized_.codes.type();
    const auto rows_of = [&](Ref table, bool is_packed) {
      if (is_packed) table = patch.Add({"Cast", {{"to", bytes}}}, {table});
      return patch.Add({"Gather"},
                       {AddTransposeIf(!weight_.IsOnlyLookedUp(), patch, table), indices});
    };
    const BlockOperands rows = {rows_of(w.codes, bits_ == 4), rows_of(w.scales, false),
                                w.zero_points ? rows_of(w.zero_points, bits_ == 4) : Ref()};
    return support_.DequantizesRows(weight_, bits_, lookup) ? Dequantize(patch, rows, -1)
                                                            : DequantizeByArithmetic(patch, rows);
  }

  Ref DequantizeByArithmetic(Patch& patch, const BlockOperands& rows) const {
    Dims block_of(quantized_.matrix.dims()[0]);
    for (int64_t i = 0; i < std::ssize(block_of); ++i) block_of[i] = i / quantized_.block_size;
    const auto spread = [&](Ref per_block) {
      return patch.Add({"Gather", {{"axis", -1}}}, {per_block, patch.Ints(block_of)});
    };
    const auto as_float = [&](Ref codes) {
      return AddCast(patch, codes, quantized_.codes.type(), weight_.tensor.type());
    };
    Ref steps = as_float(rows.codes);
    if (rows.zero_points) steps = patch.Add({"Sub"}, {steps, spread(as_float(rows.zero_points))});
    return patch.Add({"Mul"}, {steps, spread(rows.scales)});
  }

  const Weight& weight_;
  const QuantizedMatrix& quantized_;
  int bits_;
  const QuantizeSupport& support_;
};

}  // namespace

Tensor Turned(const Tensor& matrix) { return Transposed(matrix, {1, 0}); }

BlockOperands AddBlockOperands(Patch& patch, const Weight& weight, Tensor codes,
                               const Tensor& scales, Tensor zero_points) {
  const DataType type = weight.tensor.type();
  const DataType stored = weight.scheme->bfloat16_scales ? DataType::kBfloat16 : type;
  return {
      patch.Constant(std::move(codes), weight.name + "_quantized"),
      AddCast(patch, patch.Constant(Converted(scales, stored), weight.name + "_scale"), stored,
              type),
      zero_points ? patch.Constant(std::move(zero_points), weight.name + "_zero_point") : Ref()};
}

absl::Status LowerToStandardBlocks(const Weight& weight, const WeightUse& use,
                                   const QuantizeSupport& support, Lowering& lowering) {
  return StandardForm(weight, support).Lower(use, lowering);
}

}  // namespace onnxmill::internal
