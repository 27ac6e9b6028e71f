#include "targets/ort/lstm.h"

#include <string>
#include <utility>
#include <vector>

#include "targets/ort/operation.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal::ort {
namespace {

// It takes about 0.75 of the float operator's time at this size, 0.3 to 0.55 from 256 on, and no
// less at 32.
constexpr int64_t kLeastHiddenSize = 64;
constexpr int kInputsOfLstm = 8;

}  // namespace

bool SuitsQuantizedLstm(const Node& node, DataType type) {
  return node.Is("LSTM") && type == DataType::kFloat && node.Int("layout", 0) == 0 &&
         node.Int("hidden_size", 0) >= kLeastHiddenSize;
}

absl::Status LowerToQuantizedLstm(Node& node, const Weight& of_input, const Weight& of_state,
                                  Lowering& lowering) {
  Patch patch;
  std::vector<Ref> inputs(kInputsOfLstm);
  for (int i = 0; i < kInputsOfLstm; ++i) inputs[i] = node.input(i);
  for (int index = 1; const Weight* weight : {&of_input, &of_state}) {
    const Dims& dims = weight->tensor.dims();
    const Dims gates = {dims[0], dims[1]};
    const Tensor codes = weight->quantized.codes.Reshaped({dims[2], dims[0], dims[1]});
    const Tensor zeros =
        Tensor::FromBytes(DataType::kInt8, gates, std::string(ElementCount(gates), 0));
    inputs[index++] = patch.Constant(Transposed(codes, {1, 0, 2}), weight->name + "_quantized");
    inputs.push_back(
        patch.Constant(weight->quantized.scales.Reshaped(gates), weight->name + "_scale"));
    inputs.push_back(patch.Constant(zeros, weight->name + "_zero_point"));
  }
  Operation operation = OwnOperation("DynamicQuantizeLSTM");
  for (const Attribute& attribute : node.attributes()) {
    if (attribute.name != "layout") operation.attributes.push_back(attribute);
  }
  const int count = node.output_count();
  std::vector<bool> is_wanted(count);
  for (int i = 0; i < count; ++i) is_wanted[i] = node.output(i) != nullptr;
  const std::vector<Ref> outputs = patch.AddWithOutputs(std::move(operation), inputs, is_wanted);
  for (int i = 0; i < count; ++i) {
    if (is_wanted[i]) patch.Replace(node.output(i), outputs[i]);
  }
  return lowering.Commit(std::move(patch), node);
}

}  // namespace onnxmill::internal::ort
