// ONNX Runtime's operators on quantized weights. The codes stay what they are.

#include "absl/strings/strip.h"
#include "targets/spell_out/spellings.h"
#include "targets/spell_out/whole_blocks.h"
#include "toolkit/base/rounding.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/quantized_layouts.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal::spell_out {
namespace {

// A constant, also behind the Reshape or the Cast that a runtime would fold as it loads the model.
// Its shape is then the stored one.
const Value* StoredBehind(const Value* value) {
  while (value && value->producer() && value->producer()->IsAnyOf({"Cast", "Identity", "Reshape"}))
    value = value->producer()->input(0);
  return ConstantOf(value) ? value : nullptr;
}

// The codes are input `first`, the scales input 2 and the zero points input 3. Each row of them is
// packed into bytes by itself.
std::optional<WholeBlocks> ReadBlocks(const Speller& it, int first, int64_t rows, int64_t width) {
  const Value* codes = StoredBehind(it.input(first));
  const Value* scales = StoredBehind(it.input(2));
  const Value* zero_points = StoredBehind(it.input(3));
  const int bits = static_cast<int>(it.node.Int("bits", 4));
  const int64_t block_size = it.node.Int("block_size", 128);
  if (!codes || !scales || (it.input(3) && !zero_points) || rows <= 0 || width <= 0 ||
      block_size <= 0 || (bits != 2 && bits != 4 && bits != 8))
    return std::nullopt;
  const int64_t blocks = DivideUp(width, block_size);
  const auto unpack = [&](const Value& stored, int64_t count, bool is_centred) {
    const Tensor& bytes = *stored.constant();
    const int64_t each = bytes.element_count() / rows;
    if (bytes.type() != DataType::kUint8 || each * rows != bytes.element_count() ||
        each * 8 < count * bits)
      return Tensor();
    return FromPackedRows(bytes.Reshaped({rows, each}), bits, count, is_centred);
  };
  if (scales->constant()->element_count() != rows * blocks || !IsFloat(it.in(2).type) ||
      !IsFloat(scales->constant()->type()))
    return std::nullopt;
  WholeBlocks matrix{std::string(absl::StripSuffix(codes->name(), "_quantized")),
                     unpack(*codes, width, !zero_points),
                     Converted(scales->constant()->Reshaped({rows, blocks}), it.in(2).type),
                     zero_points ? unpack(*zero_points, blocks, false) : Tensor(),
                     std::max(bits, 4),
                     block_size};
  if (!matrix.codes || (zero_points && !matrix.zero_points)) return std::nullopt;
  return matrix;
}

Rewrite SpellBlockProduct(Speller& it) {
  if (it.input(4) || it.node.Int("weight_prepacked", 0) != 0)
    return Decline("its weight is reordered");
  const auto matrix = ReadBlocks(it, 1, it.node.Int("N", 0), it.node.Int("K", 0));
  if (!matrix) return Decline("its weight is not stored as packed codes and scales");
  return it.Finish({it.AddIf("Add", matrix->AddProduct(it.patch, it.input(0)), it.input(5))});
}

Rewrite SpellBlockLookup(Speller& it) {
  const int64_t axis = it.node.Int("quantize_axis", 1);
  const int64_t bits = it.node.Int("bits", 4);
  const std::optional<Dims> dims = it.in(0).dims();
  if (it.node.Int("gather_axis", 0) != 0 || (axis != 1 && axis != -1) || !dims ||
      dims->size() != 2 || bits <= 0)
    return Decline("it does not look up the rows of a matrix");
  if (it.in(0).type == DataType::kInt4 || it.in(0).type == DataType::kUint4) {
    const Ref table = it.patch.Add(
        {"DequantizeLinear", {{"axis", 1}, {"block_size", it.node.Int("block_size", 128)}}},
        {it.input(0), it.input(2), it.input(3)});
    return it.Finish({it.Add("Gather", {table, it.input(1)})});
  }
  const auto matrix = ReadBlocks(it, 0, (*dims)[0], (*dims)[1] * 8 / bits);
  if (!matrix) return Decline("its table is not stored as packed codes and scales");
  return it.Finish({matrix->AddLookup(it.patch, it.context.opset, it.input(1))});
}

Rewrite SpellDynamicProduct(Speller& it) {
  const std::vector<Ref> x =
      it.patch.AddWithOutputs({"DynamicQuantizeLinear"}, {it.input(0)}, {true, true, true});
  const Ref product = AddIntegerProduct(it, {x[0], x[1], x[2]},
                                        {it.input(1), it.input(2), it.input(3)}, DataType::kFloat);
  return it.Finish({it.AddIf("Add", product, it.input(4))});
}

Rewrite SpellIntegerProduct(Speller& it) {
  if (!IsFloat(it.in(2).type)) return Decline("its type is not known");
  const Ref product = AddIntegerProduct(it, {it.input(0), it.input(2), it.input(4)},
                                        {it.input(1), it.input(3), it.input(5)}, it.in(2).type);
  return it.Finish({it.AddIf("Add", product, it.input(6))});
}

// The standard has no LSTM in integers, so this one computes in float. The codes are
// [directions, inputs, gates], with scales for each direction, or for each gate of each.
Rewrite SpellQuantizedLstm(Speller& it) {
  constexpr int kInputsOfLstm = 8;
  std::vector<Ref> inputs(kInputsOfLstm);
  for (int i = 0; i < kInputsOfLstm; ++i) inputs[i] = it.input(i);
  for (const int index : {1, 2}) {
    const int scale = kInputsOfLstm + 2 * (index - 1);
    const std::optional<Dims> dims = it.in(index).dims();
    const int rank = it.in(scale).rank();
    if (!dims || dims->size() != 3 || rank < 1)
      return Decline("the sizes of its weights are not known");
    const int64_t count = rank == 1 ? (*dims)[0] : (*dims)[0] * (*dims)[2];
    const Ref rows = it.Reshape(AddTranspose(it.patch, it.input(index), {0, 2, 1}), {count, -1});
    const Ref floats = it.patch.Add(
        {"DequantizeLinear", {{"axis", 0}}},
        {rows, it.Reshape(it.input(scale), {count}), it.Reshape(it.input(scale + 1), {count})});
    inputs[index] = it.Reshape(floats, {(*dims)[0], (*dims)[2], (*dims)[1]});
  }
  return it.Finish(
      it.patch.AddWithOutputs({"LSTM", it.node.attributes()}, inputs, {true, true, true}));
}

}  // namespace

// The sums would overflow float16.
Ref AddIntegerProduct(Speller& it, const IntegerOperand& a, const IntegerOperand& b,
                      DataType type) {
  const Ref sums = it.Add("MatMulInteger", {a.codes, b.codes, a.zero_point, b.zero_point});
  const auto wide = [&](Ref scale) { return AddCast(it.patch, scale, type, DataType::kFloat); };
  const Ref scales = it.Add("Mul", {wide(a.scale), wide(b.scale)});
  return AddCast(it.patch, it.Add("Mul", {it.Cast(sums, DataType::kFloat), scales}),
                 DataType::kFloat, type);
}

void AddQuantizedSpellings(std::vector<Spelling>& all) {
  all.push_back({{"com.microsoft.MatMulNBits"}, SpellBlockProduct, since::kBlockScales});
  all.push_back({{"com.microsoft.GatherBlockQuantized"}, SpellBlockLookup, since::kBlockScales});
  all.push_back(
      {{"com.microsoft.DynamicQuantizeMatMul"}, SpellDynamicProduct, since::kChannelScales});
  all.push_back(
      {{"com.microsoft.MatMulIntegerToFloat"}, SpellIntegerProduct, since::kChannelScales});
  all.push_back({{"com.microsoft.DynamicQuantizeLSTM"}, SpellQuantizedLstm, since::kChannelScales});
}

}  // namespace onnxmill::internal::spell_out
