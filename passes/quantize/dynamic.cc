#include "passes/quantize/dynamic.h"

#include <algorithm>
#include <utility>

#include "passes/quantize/int8_weight.h"
#include "passes/quantize/method.h"
#include "passes/quantize/smoothing.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;
using enum DataType;

// 255 * 127 times this many fit an int32.
constexpr int64_t kLongestSum = 66000;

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
  DynamicInt8(Int8Range range, const QuantizeSupport& support) : range_(range), support_(support) {}

  std::string name() const override { return "int8"; }

  std::string Refusal(const Weight& weight, ShapeAnalysis& shapes) const override {
    return DynamicRefusal(weight, support_, shapes);
  }

  int64_t LeastOpset(const Weight&, ShapeAnalysis&) const override {
    return since::kDynamicQuantizeLinear;
  }

  absl::Status Study(const Model&, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    for (Weight* weight : weights) Smooth(*weight);
    return FindChannelScales(weights, range_, context.resources);
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    Lowering lowering(model);
    for (const Weight* weight : weights) {
      for (const WeightUse& use : weight->uses) {
        MILL_RETURN_IF_ERROR(LowerDynamically(*weight, use, support_, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
  Int8Range range_;
  const QuantizeSupport& support_;
};

}  // namespace

QuantizedInput AddDynamicQuantize(Patch& patch, Ref input) {
  const auto outputs = patch.AddWithOutputs({"DynamicQuantizeLinear"}, {input}, {true, true, true});
  return {outputs[0], outputs[1], outputs[2]};
}

Ref AddSmoothing(Patch& patch, const Weight& weight, Ref floats) {
  const Tensor& factors = weight.smoothing.of_inputs;
  if (!factors) return floats;
  return patch.Add({"Mul"}, {floats, patch.Constant(factors, weight.name + "_smoothing")});
}

Int8Operands AddInt8Operands(Patch& patch, const Weight& weight, const WeightUse& use, Ref input) {
  return {AddCodes(patch, weight, use), AddScales(patch, weight),
          AddSmoothing(patch, weight, AddCast(patch, input, weight.tensor.type(), kFloat))};
}

// In the usual order of these nodes, which runtimes recognize and fuse.
Ref AddStandardInt8Product(Patch& patch, const Weight& weight, const WeightUse& use, Ref input) {
  const Int8Operands operands = AddInt8Operands(patch, weight, use, input);
  const QuantizedInput x = AddDynamicQuantize(patch, operands.floats);
  const Ref sums = patch.Add({"MatMulInteger"}, {x.codes, operands.codes, x.zero_point});
  const Ref floats = AddCast(patch, sums, kInt32, kFloat);
  const Ref product = patch.Add({"Mul"}, {floats, patch.Add({"Mul"}, {x.scale, operands.scales})});
  return AddCast(patch, product, kFloat, weight.tensor.type());
}

std::string QuantizeSupport::RefuseInt8Product(const Weight&, const WeightUse& use,
                                               ShapeAnalysis&) const {
  return use.kind == Kind::kProduct ? "" : Describe(*use.node) + " has no int8 form in the target";
}

absl::Status QuantizeSupport::LowerInt8Product(const Weight& weight, const WeightUse& use,
                                               Lowering& lowering) const {
  return lowering.ReplaceProduct(weight, use, /*takes_bias=*/false,
                                 [&](Patch& patch, Ref input, Ref) {
                                   return AddStandardInt8Product(patch, weight, use, input);
                                 });
}

std::string DynamicRefusal(const Weight& weight, const QuantizeSupport& support,
                           ShapeAnalysis& shapes) {
  for (const WeightUse& use : weight.uses) {
    if (use.kind == Kind::kLookup) continue;
    if (use.kind == Kind::kConvolution) {
      return "a convolution gets slower with dynamic quantization; use --int8-static";
    }
    if (weight.Matrix().dims()[use.crosswise ? 1 : 0] > kLongestSum) {
      return "sums of so many products could overflow int32";
    }
    if (std::string refusal = support.RefuseInt8Product(weight, use, shapes); !refusal.empty())
      return refusal;
  }
  return "";
}

absl::Status LowerDynamically(const Weight& weight, const WeightUse& use,
                              const QuantizeSupport& support, Lowering& lowering) {
  return use.kind == Kind::kLookup ? LowerLookup(weight, use, lowering)
                                   : support.LowerInt8Product(weight, use, lowering);
}

std::unique_ptr<Method> DynamicInt8Method(const QuantizeRequest& request) {
  return std::make_unique<DynamicInt8>(request.options.int8_range.value_or(Int8Range::kPortable),
                                       *request.goal.target->quantization);
}

}  // namespace onnxmill::internal
