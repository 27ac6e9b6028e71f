#include "targets/spell_out/whole_blocks.h"

#include "toolkit/rewrite/build.h"
#include "toolkit/tensor/quantized_layouts.h"

namespace onnxmill::internal {
namespace {

struct Operands {
  Ref codes;
  Ref scales;
  Ref zero_points;
};

Operands AddOperands(Patch& patch, const WholeBlocks& it) {
  const Tensor codes = AsTypedCodes(PaddedRows(it.codes, it.block_size), it.bits);
  return {patch.Constant(codes, it.name + "_quantized"),
          patch.Constant(it.scales, it.name + "_scale"),
          it.zero_points
              ? patch.Constant(AsTypedCodes(it.zero_points, it.bits), it.name + "_zero_point")
              : Ref()};
}

int64_t Padding(const WholeBlocks& it) {
  return it.scales.dims()[1] * it.block_size - it.codes.dims()[1];
}

}  // namespace

// The input is padded, and not the matrix cut, so that a runtime sees a weight go straight into its
// product and keeps it compressed.
Ref WholeBlocks::AddProduct(Patch& patch, Ref input) const {
  const Operands w = AddOperands(patch, *this);
  const Ref matrix = patch.Add({"DequantizeLinear", {{"axis", 1}, {"block_size", block_size}}},
                               {w.codes, w.scales, w.zero_points});
  if (Padding(*this) > 0)
    input = patch.Add({"Pad"}, {input, patch.Ints({0, Padding(*this)}), Ref(), patch.Ints({-1})});
  return patch.Add({"MatMul"}, {input, AddTranspose(patch, matrix, {1, 0})});
}

// Only the rows that are asked for become floats. Gather takes no 4-bit types.
Ref WholeBlocks::AddLookup(Patch& patch, int64_t opset, Ref indices) const {
  const Operands w = AddOperands(patch, *this);
  const int64_t blocks = scales.dims()[1];
  const Ref flat = patch.Add({"Reshape"}, {indices, patch.Ints({-1})});
  const auto rows_of = [&](Ref table, DataType type, int64_t length) {
    if (bits == 4 && !IsFloat(type)) table = patch.Add({"Cast", {{"to", type}}}, {table});
    const Ref rows = AddCast(patch, patch.Add({"Gather"}, {table, flat}), type, scales.type());
    return patch.Add({"Reshape"}, {rows, patch.Ints({0, blocks, length})});
  };
  Ref steps = rows_of(w.codes, codes.type(), block_size);
  if (zero_points) steps = patch.Add({"Sub"}, {steps, rows_of(w.zero_points, codes.type(), 1)});
  const Ref rows = patch.Add({"Mul"}, {steps, rows_of(w.scales, scales.type(), 1)});
  const Ref shape = patch.Add({"Concat", {{"axis", 0}}},
                              {patch.Add({"Shape"}, {indices}), patch.Ints({blocks * block_size})});
  const Ref whole = patch.Add({"Reshape", {{"allowzero", 1}}}, {rows, shape});
  return Padding(*this) > 0 ? AddSlice(patch, opset, whole, {0}, {codes.dims()[1]}, {-1}) : whole;
}

}  // namespace onnxmill::internal
