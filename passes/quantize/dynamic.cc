#include "passes/quantize/dynamic.h"

#include <algorithm>
#include <utility>

#include "passes/quantize/int8_weight.h"
#include "passes/quantize/method.h"
#include "passes/quantize/smoothing.h"
#include "toolkit/base/status.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;
using enum DataType;

// 255 * 127 times this many fit an int32.
constexpr int64_t kLongestSum = 66000;

struct QuantizedInput {
  Ref codes;
  Ref scale;
  Ref zero_point;
};

QuantizedInput AddDynamicQuantize(Patch& patch, Ref input) {
  const auto outputs = patch.AddWithOutputs({"DynamicQuantizeLinear"}, {input}, {true, true, true});
  return {outputs[0], outputs[1], outputs[2]};
}

Ref AddSmoothing(Patch& patch, const Weight& weight, Ref floats) {
  const Tensor& factors = weight.smoothing.of_inputs;
  if (!factors) return floats;
  return patch.Add({"Mul"}, {floats, patch.Constant(factors, weight.name + "_smoothing")});
}

Operation RuntimeOperation(const char* type) { return {.type = type, .domain = kMicrosoftDomain}; }

// In the order that ONNX Runtime recognizes, and fuses as it loads the model.
Ref AddStandardProduct(Patch& patch, Ref input, Ref codes, Ref scales) {
  const QuantizedInput x = AddDynamicQuantize(patch, input);
  const Ref sums = patch.Add({"MatMulInteger"}, {x.codes, codes, x.zero_point});
  const Ref floats = AddCast(patch, sums, kInt32, kFloat);
  return patch.Add({"Mul"}, {floats, patch.Add({"Mul"}, {x.scale, scales})});
}

Ref AddRuntimeProduct(Patch& patch, Ref input, Ref codes, Ref scales, Ref bias, bool is_shared) {
  // Products of the same input share its quantization.
  if (is_shared) {
    const QuantizedInput x = AddDynamicQuantize(patch, input);
    return patch.Add(RuntimeOperation("MatMulIntegerToFloat"),
                     {x.codes, codes, x.scale, scales, x.zero_point, nullptr, bias});
  }
  return patch.Add(RuntimeOperation("DynamicQuantizeMatMul"),
                   {input, codes, scales, nullptr, bias});
}

bool SuitsQAttention(const Weight& weight, const Node& attention) {
  const Dims* sizes = attention.Ints("qkv_hidden_sizes");
  const bool has_equal_parts = !sizes || (sizes->size() == 3 && (*sizes)[0] == (*sizes)[2]);
  return weight.tensor.type() == kFloat && has_equal_parts && attention.input(2) &&
         !attention.input(5) && !attention.input(6) && !attention.Int("do_rotary", 0);
}

absl::Status LowerToQAttention(const Weight& weight, const WeightUse& use, Lowering& lowering) {
  const Node& node = *use.node;
  Operation operation = RuntimeOperation("QAttention");
  for (const char* name : {"num_heads", "scale", "unidirectional", "mask_filter_value"}) {
    if (const Attribute* it = node.FindAttribute(name)) operation.attributes.push_back(*it);
  }
  Patch patch;
  const QuantizedInput x = AddDynamicQuantize(patch, AddSmoothing(patch, weight, node.input(0)));
  const std::vector<Value*> results = node.outputs();
  const std::vector<Ref> outputs = patch.AddWithOutputs(
      std::move(operation),
      {x.codes, AddCodes(patch, weight, use), node.input(2), x.scale, AddScales(patch, weight),
       node.input(3), x.zero_point, nullptr, node.input(4)},
      std::vector<bool>(results.size(), true));
  for (size_t i = 0; i < results.size(); ++i) patch.Replace(results[i], outputs[i]);
  return lowering.Commit(std::move(patch), *use.node);
}

absl::Status LowerLookup(const Weight& weight, const WeightUse& use, Lowering& lowering) {
  Patch patch;
  Value* indices = use.node->input(1);
  const Ref rows = patch.Add({"Gather"}, {AddCodes(patch, weight, use), indices});
  Ref scales = AddScales(patch, weight);
  if (!weight.HasCrosswiseUse()) {
    scales = patch.Add({"Gather"}, {scales, indices});
    scales = AddWithAxes(patch, lowering.opset(), {"Unsqueeze"}, scales, {-1});
  }
  const Ref values = AddSmoothing(
      patch, weight, patch.Add({"Mul"}, {AddCast(patch, rows, kInt8, kFloat), scales}));
  patch.Replace(use.node->output(), AddCast(patch, values, kFloat, weight.tensor.type()));
  return lowering.Commit(std::move(patch), *use.node);
}

class DynamicInt8 : public Method {
 public:
  DynamicInt8(Int8Range range, Target target) : range_(range), target_(target) {}

  std::string name() const override { return "int8"; }

  std::string Refusal(const Weight& weight, ShapeAnalysis& shapes) const override {
    return DynamicRefusal(weight, shapes);
  }

  int64_t LeastOpset(const Weight&, ShapeAnalysis&) const override { return 11; }

  absl::Status Study(const Model&, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    for (Weight* weight : weights) Smooth(*weight);
    return FindChannelScales(weights, range_, context.resources);
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    Lowering lowering(model);
    for (const Weight* weight : weights) {
      for (const WeightUse& use : weight->uses) {
        MILL_RETURN_IF_ERROR(LowerDynamically(*weight, use, target_, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
  Int8Range range_;
  Target target_;
};

}  // namespace

std::string DynamicRefusal(const Weight& weight, ShapeAnalysis& shapes) {
  for (const WeightUse& use : weight.uses) {
    if (use.kind == Kind::kLookup) continue;
    if (use.kind == Kind::kConvolution) {
      return "a convolution gets slower with dynamic quantization; use --int8-static";
    }
    if (weight.Matrix().dims()[use.crosswise ? 1 : 0] > kLongestSum) {
      return "sums of so many products could overflow int32";
    }
    if (use.kind == Kind::kAttention && !SuitsQAttention(weight, *use.node) &&
        !CanUnpackAttention(*use.node, shapes)) {
      return absl::StrCat(Describe(*use.node), " uses features that QAttention lacks");
    }
  }
  return "";
}

absl::Status LowerDynamically(const Weight& weight, const WeightUse& use, Target target,
                              Lowering& lowering) {
  if (use.kind == Kind::kLookup) return LowerLookup(weight, use, lowering);
  if (use.kind == Kind::kAttention && SuitsQAttention(weight, *use.node)) {
    return LowerToQAttention(weight, use, lowering);
  }
  const DataType type = weight.tensor.type();
  const bool fused = target == Target::kOrtCpu;
  return lowering.ReplaceProduct(
      weight, use, fused && type == kFloat, [&](Patch& patch, Ref input, Ref bias) {
        const Ref codes = AddCodes(patch, weight, use);
        const Ref scales = AddScales(patch, weight);
        const Ref floats = AddSmoothing(patch, weight, AddCast(patch, input, type, kFloat));
        const bool is_shared = input.existing() && input.existing()->uses().size() > 1;
        const Ref product = fused ? AddRuntimeProduct(patch, floats, codes, scales, bias, is_shared)
                                  : AddStandardProduct(patch, floats, codes, scales);
        return AddCast(patch, product, kFloat, type);
      });
}

std::unique_ptr<Method> DynamicInt8Method(const QuantizeRequest& request) {
  return std::make_unique<DynamicInt8>(request.options.int8_range.value_or(Int8Range::kPortable),
                                       request.goal.target);
}

}  // namespace onnxmill::internal
