// QuantizeLinear and DequantizeLinear gained scales by axis and by block, and ways to name types.

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status AxisDown(NodeEditor& e) {
  if (e.in(1).rank() != 0 && e.in(1).dims() != Dims{1})
    return ModelError("it has a scale for each channel");
  for (const int index : {1, 2}) {
    if (!e.input(index) || e.in(index).rank() == 0) continue;
    const Tensor constant = e.ConstantInput(index);
    e.SetInput(index, constant && constant.element_count() == 1
                          ? e.Constant(constant.Reshaped({}))
                          : e.Add({"Reshape"}, {e.input(index), e.Ints({})}));
  }
  e.node.RemoveAttribute("axis");
  return absl::OkStatus();
}

// Before output_dtype, the zero point gave the type.
absl::Status OutputTypeDown(NodeEditor& e) {
  const auto type = static_cast<DataType>(e.node.Int("output_dtype", 0));
  e.node.RemoveAttribute("output_dtype");
  if (e.input(2) || type == DataType::kUndefined || type == DataType::kUint8)
    return absl::OkStatus();
  const std::optional<Dims> dims = e.in(1).dims();
  if (!dims || dims->size() > 1 || CheckedElementCount(*dims).value_or(INT64_MAX) > (1 << 24))
    return ModelError("it has output_dtype, and the size of its scale is not known");
  const std::string zeros(PackedBytes(type, ElementCount(*dims)), '\0');
  e.SetInput(2, e.Constant(Tensor::FromBytes(type, *dims, zeros)));
  return absl::OkStatus();
}

// Before opset 23 the scale's type decided these.
absl::Status ComputeTypeDown(NodeEditor& e) {
  const std::string_view name = e.node.Is("QuantizeLinear") ? "precision" : "output_dtype";
  return e.DropAttribute(name, e.node.Int(name, 0) == 0 ? 0 : static_cast<int64_t>(e.in(1).type));
}

}  // namespace

void AddQuantizationAdapters(std::vector<Adapter>& adapters) {
  const std::vector<std::string_view> both = {"DequantizeLinear", "QuantizeLinear"};
  adapters.insert(
      adapters.end(),
      {
          {both, 13, nullptr, AxisDown},
          {both, 21, nullptr, [](NodeEditor& e) { return e.DropAttribute("block_size", 0); }},
          {{"QuantizeLinear"}, 21, nullptr, OutputTypeDown},
          {both, 23, nullptr, ComputeTypeDown},
      });
}

}  // namespace onnxmill::internal
