// Shapes of ONNX Runtime's own operators. Most of their types follow from their signatures.

#include "toolkit/ops/opaque.h"
#include "toolkit/shape/inference.h"

namespace onnxmill::internal {
namespace {

void InferSkipNorm(Inference& it) {
  InferLikeInput(it);
  it.out(3) = it.out(0);
}

// Output 0 is input 0 with another last dimension.
void InferProjection(Inference& it, const Dim& width) {
  InferLikeInput(it);
  if (it.out().rank() > 0) it.out().shape->back() = width;
}

void InferPackedAttention(Inference& it) {
  const Dims* sizes = it.node.Ints("qkv_hidden_sizes");
  const Dim packed = it.in(1).rank() == 2 ? FloorDiv(it.in(1).dim(1), 3) : it.UnknownSize();
  InferProjection(it, sizes && sizes->size() == 3 ? Dim(sizes->back()) : packed);
  it.out().type = it.in(it.node.op_type() == "QAttention" ? 2 : 0).type;
}

void InferProjectedAttention(Inference& it) {
  const Facts& query = it.in(0);
  const Facts& value = it.in(2);
  it.out(0).type = it.out(1).type = it.out(2).type = it.out(3).type = query.type;
  // GroupQueryAttention's cache may be quantized, and then keeps the type in which it comes.
  for (const auto& [output, attribute] : {std::pair(1, "k_quant_type"), {2, "v_quant_type"}}) {
    if (it.node.String(attribute, "NONE") != "NONE") it.out(output).type = it.in(output + 2).type;
  }
  if (query.rank() != 3) return;
  Dim width = it.UnknownSize();
  if (it.node.op_type() == "GroupQueryAttention") {
    const int64_t heads = it.node.Int("num_heads", 0);
    const int64_t packed_heads = heads + 2 * it.node.Int("kv_num_heads", 0);
    if (it.node.input(1)) {
      width = query.dim(2);
    } else if (packed_heads > 0) {
      width = FloorDiv(query.dim(2), packed_heads) * heads;
    }
  } else if (value.rank() == 3 || value.rank() == 4) {
    width = value.rank() == 3 ? value.dim(2) : value.dim(1) * value.dim(3);
  }
  it.out().shape = {query.dim(0), query.dim(1), width};
}

void InferEmbedLayerNorm(Inference& it) {
  it.out(0).type = it.in(2).type;
  if (it.in(0).rank() == 2 && it.in(2).rank() == 2) {
    it.out(0).shape = {it.in(0).dim(0), it.in(0).dim(1), it.in(2).dim(1)};
  }
  it.out(2) = it.out(0);
}

void InferScaledProduct(Inference& it) {
  InferMatMul(it);
  it.out().type = it.in(2).type;
}

void InferGatherBlockQuantized(Inference& it) {
  it.out().type = it.in(2).type;
  if (it.in(0).rank() != 2 || !it.in(1).shape || it.node.Int("gather_axis", 0) != 0) return;
  const int64_t per_byte = it.node.Int("bits", 4) == 8 ? 1 : it.node.Int("bits", 4) == 2 ? 4 : 2;
  it.out().shape = it.in(1).shape;
  it.out().shape->push_back(it.in(0).dim(1) * (it.in(0).type == DataType::kUint8 ? per_byte : 1));
}

// The type of a slot that allows only one tensor type.
DataType OnlyType(const Signature::Slot& slot) {
  if (slot.allowed_types.size() != 1) return DataType::kUndefined;
  for (int number = 1; IsKnown(DataType{number}); ++number) {
    if (slot.AllowsTensorOf(DataType{number})) return DataType{number};
  }
  return DataType::kUndefined;
}

// The result has the type of the zero point at `index`, or `otherwise` if that is omitted.
void InferFromZeroPoint(Inference& it, int index, DataType otherwise) {
  it.out().type = it.node.input(index) ? it.in(index).type : otherwise;
}

}  // namespace

void InferTypesFromSignature(Inference& it) {
  const Signature* signature = SignatureOf(it.node);
  for (int output = 0; signature && output < it.node.output_count(); ++output) {
    const Signature::Slot* slot = signature->output(output);
    DataType& type = it.out(output).type;
    if (!slot || !slot->homogeneous || type != DataType::kUndefined) continue;
    type = OnlyType(*slot);
    for (int i = 0; i < it.node.input_count() && type == DataType::kUndefined; ++i) {
      const Signature::Slot* source = signature->input(i);
      if (source && source->homogeneous && source->type_variable == slot->type_variable)
        type = it.in(i).type;
    }
  }
}

void AddRuntimeRules(RuleTable& table) {
  table.Add({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}, InferSkipNorm);
  table.Add({"Attention", "QAttention"}, InferPackedAttention);
  table.Add({"GroupQueryAttention", "MultiHeadAttention"}, InferProjectedAttention);
  table.Add({"EmbedLayerNormalization"}, InferEmbedLayerNorm);
  table.Add({"DynamicQuantizeMatMul", "MatMulIntegerToFloat"}, InferScaledProduct);
  table.Add({"MatMulNBits"},
            [](Inference& it) { InferProjection(it, it.AsSize(it.node.Int("N", -1))); });
  table.Add({"GatherBlockQuantized"}, InferGatherBlockQuantized);
  table.Add({"QGemm"}, [](Inference& it) { InferFromZeroPoint(it, 8, DataType::kFloat); });
  table.Add({"QuantizeLinear"}, [](Inference& it) { InferFromZeroPoint(it, 2, DataType::kUint8); });
}

}  // namespace onnxmill::internal
