#include "targets/ort/blocks.h"

#include <algorithm>
#include <utility>

#include "passes/quantize/blocks.h"
#include "passes/quantize/dynamic.h"
#include "targets/ort/accuracy_level.h"
#include "targets/ort/operation.h"
#include "targets/ort/packed_attention.h"
#include "toolkit/base/rounding.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/tensor/quantized_layouts.h"

namespace onnxmill::internal::ort {
namespace {

Operation BlockOperation(const char* type, const Weight& weight) {
  return OwnOperation(type,
                      {{"bits", weight.scheme->bits}, {"block_size", weight.scheme->block_size}});
}

// The codes are [N, blocks, bytes] for a product and [N, bytes] for a lookup. Where the scales go
// through a Cast they are stored the latter way, which gives a product the Reshape that
// accuracy_level.h asks for.
BlockOperands AddPackedRows(Patch& patch, const Weight& weight, const WeightUse& use) {
  const QuantizedMatrix& quantized = weight.quantized;
  const int bits = weight.scheme->bits;
  const Tensor codes = AsPackedRows(Turned(quantized.codes), bits, quantized.block_size);
  const int64_t blocks = quantized.scales.dims()[0];
  const Dims cube = {codes.dims()[0], blocks, codes.dims()[1] / blocks};
  const bool is_stored_flat = weight.IsOnlyLookedUp() || weight.scheme->bfloat16_scales;
  const Tensor& zero_points = quantized.zero_points;
  BlockOperands w = AddBlockOperands(
      patch, weight, is_stored_flat ? codes : codes.Reshaped(cube), Turned(quantized.scales),
      zero_points ? AsPackedRows(Turned(zero_points), bits, 8 / bits) : Tensor());
  if (is_stored_flat != (use.kind == WeightUse::Kind::kLookup))
    w.codes = patch.Add({"Reshape"}, {w.codes, patch.Ints(is_stored_flat ? cube : Dims{0, -1})});
  return w;
}

Ref AddCentres(Patch& patch, const Weight& weight) {
  const int bits = weight.scheme->bits;
  const Dims& blocks_and_rows = weight.quantized.scales.dims();
  const Tensor centres =
      FilledCodes(DataType::kUint8, {blocks_and_rows[1], blocks_and_rows[0]}, 1 << (bits - 1));
  return patch.Constant(AsPackedRows(centres, bits, 8 / bits), weight.name + "_zero_point");
}

absl::Status LowerLookup(const Weight& weight, const WeightUse& use, bool needs_zero_points,
                         Lowering& lowering) {
  Patch patch;
  BlockOperands w = AddPackedRows(patch, weight, use);
  if (needs_zero_points && !w.zero_points) w.zero_points = AddCentres(patch, weight);
  Ref rows = patch.Add(BlockOperation("GatherBlockQuantized", weight),
                       {w.codes, use.node->input(1), w.scales, w.zero_points});
  const int64_t width = weight.quantized.matrix.dims()[0];
  if (width % weight.quantized.block_size != 0)
    rows = AddSlice(patch, lowering.opset(), rows, {0}, {width}, {-1});
  patch.Replace(use.node->output(), AddSmoothing(patch, weight, rows));
  return lowering.Commit(std::move(patch), *use.node);
}

}  // namespace

int64_t NBitsForm::least_opset() const { return since::kNegativeAxes; }

absl::Status NBitsForm::Lower(const Weight& weight, const WeightUse& use,
                              Lowering& lowering) const {
  if (use.kind == WeightUse::Kind::kLookup)
    return LowerLookup(weight, use, kernel_.needs_zero_points, lowering);
  Operation operation = BlockOperation("MatMulNBits", weight);
  operation.attributes.emplace_back("K", weight.quantized.matrix.dims()[0]);
  operation.attributes.emplace_back("N", weight.quantized.matrix.dims()[1]);
  if (kernel_.multiplies_in_int8) RequestInt8Kernel(operation, weight.tensor.type());
  return ReplaceAnyProduct(
      weight, use, kernel_.takes_bias, lowering, [&](Patch& patch, Ref input, Ref bias) {
        const BlockOperands w = AddPackedRows(patch, weight, use);
        return patch.Add(operation, {AddSmoothing(patch, weight, input), w.codes, w.scales,
                                     w.zero_points, nullptr, bias});
      });
}

const BlockForm* OwnQuantization::ChooseBlockForm(const Weight& weight, const BlockFormat& format,
                                                  ShapeAnalysis& shapes) const {
  if (weight.HasCrosswiseUse() || weight.tensor.type() == DataType::kBfloat16) return nullptr;
  // GatherBlockQuantized misreads the rows of zero points that end in half a byte.
  const int64_t blocks = DivideUp(weight.Matrix().dims()[0], format.block_size);
  const bool has_zero_points = format.asymmetric || form_.kernel().needs_zero_points;
  if (weight.Has(WeightUse::Kind::kLookup) && has_zero_points && blocks * format.bits % 8 != 0)
    return nullptr;
  const auto suits = [&](const WeightUse& use) { return HasSeparateProduct(use, shapes); };
  return std::ranges::all_of(weight.uses, suits) ? &form_ : nullptr;
}

}  // namespace onnxmill::internal::ort
