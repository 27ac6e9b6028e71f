#include "passes/quantize/dynamic.h"

#include <algorithm>
#include <utility>

#include "passes/quantize/int8_weight.h"
#include "passes/quantize/method.h"
#include "passes/quantize/outliers.h"
#include "passes/quantize/recurrent.h"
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

// The largest magnitude in each row, but never 0.
Ref AddRowSizes(Patch& patch, const WeightUse& use, Ref floats) {
  constexpr double kLeastSize = 1e-30;
  const int64_t opset = use.node->graph().model().opset();
  const Ref largest = AddWithAxes(patch, opset, {"ReduceMax"}, patch.Add({"Abs"}, {floats}), {-1});
  return patch.Add({"Max"}, {largest, patch.Scalar(kFloat, kLeastSize)});
}

class DynamicInt8 : public Method {
 public:
  explicit DynamicInt8(const QuantizeRequest& request)
      : range_(request.options.int8_range),
        support_(*request.goal.target->quantization),
        blocks_(BlockMethod(
            {{.weight_bits = kBlocks.bits, .block_size = kBlocks.block_size}, request.goal})) {}

  std::string name() const override { return "int8"; }

  std::string Refusal(const Weight& weight, ShapeAnalysis& shapes) const override {
    return IsOfInt8Recurrences(weight, support_) ? "" : DynamicRefusal(weight, support_, shapes);
  }

  int64_t LeastOpset(const Weight&, ShapeAnalysis&) const override {
    return since::kDynamicQuantizeLinear;
  }

  absl::Status Study(const Model& model, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    std::vector<Weight*> in_blocks;
    int64_t by_rows = 0;
    for (Weight* weight : FindWeightsWithOutliers(model, weights)) {
      // Whoever names a range asks for a scale for each channel.
      const BlockForm* form = range_ || IsPaddedMuch(*weight)
                                  ? nullptr
                                  : support_.ChooseBlockForm(*weight, kBlocks, context.shapes);
      weight->scales_input_rows = !form || form->least_opset() > model.opset();
      weight->scales_input_rows ? void(++by_rows) : in_blocks.push_back(weight);
    }
    NoteOutliers(std::ssize(in_blocks), "got 8-bit blocks", context);
    NoteOutliers(by_rows, "got an input scale for each token", context);
    MILL_RETURN_IF_ERROR(blocks_->Study(model, in_blocks, context));
    const Int8Range range = range_.value_or(Int8Range::kPortable);
    std::vector<Weight*> by_channel;
    for (Weight* weight : weights) {
      if (weight->Has(Kind::kLayer)) {
        MILL_RETURN_IF_ERROR(StudyRecurrent(*weight, range, context.resources));
      } else if (!weight->scheme && weight->refusal.empty()) {
        Smooth(*by_channel.emplace_back(weight), kForChannels);
      }
    }
    return FindChannelScales(by_channel, range, context.resources);
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    std::vector<Weight*> in_blocks, recurrent;
    Lowering lowering(model);
    for (Weight* weight : weights) {
      if (weight->scheme || weight->Has(Kind::kLayer)) {
        (weight->scheme ? in_blocks : recurrent).push_back(weight);
        continue;
      }
      for (const WeightUse& use : weight->uses) {
        MILL_RETURN_IF_ERROR(LowerDynamically(*weight, use, support_, lowering));
      }
    }
    MILL_RETURN_IF_ERROR(LowerRecurrent(recurrent, support_, model));
    return blocks_->Apply(model, in_blocks);
  }

 private:
  // Such a product also quantizes its input block by block.
  static constexpr BlockFormat kBlocks = {8, 64, false};

  static bool IsPaddedMuch(const Weight& weight) {
    constexpr int64_t kRowsPerPaddedRow = 8;
    const int64_t rows = weight.Matrix().dims()[0];
    return (kBlocks.block_size - 1 - (rows - 1) % kBlocks.block_size) * kRowsPerPaddedRow > rows;
  }

  static void NoteOutliers(int64_t count, std::string_view remedy, PassContext& context) {
    if (count == 0) return;
    context.notes.push_back({Note::Audience::kSummary, "outliers", "",
                             absl::StrCat(count, " of the weights ", remedy,
                                          ", because one scale can't serve a whole input")});
  }

  std::optional<Int8Range> range_;
  const QuantizeSupport& support_;
  std::unique_ptr<Method> blocks_;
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
  const Ref sizes = weight.scales_input_rows ? AddRowSizes(patch, use, operands.floats) : Ref();
  const QuantizedInput x = AddDynamicQuantize(
      patch, sizes ? patch.Add({"Div"}, {operands.floats, sizes}) : operands.floats);
  const Ref sums = patch.Add({"MatMulInteger"}, {x.codes, operands.codes, x.zero_point});
  const Ref floats = AddCast(patch, sums, kInt32, kFloat);
  Ref product = patch.Add({"Mul"}, {floats, patch.Add({"Mul"}, {x.scale, operands.scales})});
  if (sizes) product = patch.Add({"Mul"}, {product, sizes});
  return AddCast(patch, product, kFloat, weight.tensor.type());
}

std::string DynamicRefusal(const Weight& weight, const QuantizeSupport& support,
                           ShapeAnalysis& shapes) {
  for (const WeightUse& use : weight.uses) {
    if (use.kind == Kind::kLookup) continue;
    if (use.kind == Kind::kConvolution) {
      return "a convolution gets slower with dynamic quantization; use --int8-static, or "
             "--weight-bits 8 for size alone";
    }
    if (use.kind == Kind::kLayer)
      return absl::StrCat(
          use.node->op_type(),
          " has no faster int8 form in the target; --weight-bits 8 would shrink it");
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
  return std::make_unique<DynamicInt8>(request);
}

}  // namespace onnxmill::internal
