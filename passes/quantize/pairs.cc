#include "passes/quantize/pairs.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "passes/quantize/bias_correction.h"
#include "passes/quantize/int8_weight.h"
#include "passes/quantize/placement.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// Leaves the other half of int32 to the sum of products.
constexpr double kLargestBiasCode = 1 << 30;

// The bias, if an integer kernel can add it to its sums.
std::optional<std::vector<double>> IntegerBias(const Weight& weight, const WeightUse& use) {
  const Node& node = *use.node;
  const Tensor* bias = ConstantOf(node.input(2));
  if (!bias || node.Float("alpha", 1) != 1 || node.Float("beta", 1) != 1) return std::nullopt;
  if (use.kind == Kind::kProduct) {
    const int64_t channels = weight.Matrix().dims()[use.crosswise ? 0 : 1];
    if (bias->dims() != Dims{channels} && bias->dims() != Dims{1, channels}) return std::nullopt;
  }
  std::optional<std::vector<double>> values = ToDoubles(*bias);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  return values && std::ranges::all_of(*values, is_finite) ? values : std::nullopt;
}

// A grouped ConvTranspose repeats its steps.
Ref AddBias(Patch& patch, const std::string& name, const std::vector<double>& bias,
            const std::vector<float>& steps) {
  std::vector<double> codes;
  std::vector<double> scales;
  for (size_t i = 0; i < bias.size(); ++i) {
    scales.push_back(steps[i % steps.size()]);
    codes.push_back(std::nearbyint(bias[i] / scales.back()));
  }
  const Dims dims = {std::ssize(bias)};
  return patch.Add({"DequantizeLinear", {{"axis", 0}}},
                   {patch.Constant(MakeTensor(DataType::kInt32, dims, codes), name + "_quantized"),
                    patch.Constant(MakeTensor(DataType::kFloat, dims, scales), name + "_scale")});
}

}  // namespace

Grid::Grid(const kernels::Range& range, int bits) : bits(bits) {
  const double low = std::min(range.min, 0.0f);
  const double step = (std::max(range.max, 0.0f) - low) / highest_code();
  if (step < FLT_MIN) return;
  scale = static_cast<float>(step);
  zero_point = std::clamp<int>(std::lround(-low / scale), 0, highest_code());
}

kernels::Range Grid::range() const {
  return {static_cast<float>(-zero_point) * scale,
          static_cast<float>(highest_code() - zero_point) * scale};
}

bool Grid::ClampsAtLeastTo(std::pair<double, double> bounds) const {
  const double step = scale * (1 - 1e-6);
  return -zero_point * step >= bounds.first &&
         (highest_code() - zero_point) * step <= bounds.second;
}

int64_t LeastOpsetOfPairs(int bits) {
  return bits == 8 ? since::kChannelScales : since::kSixteenBitCodes;
}

// With 16 bits, clipping loses more than a finer grid gains.
CalibrationMethod CalibrationMethodOf(const QuantizeOptions& options) {
  return options.calibration_method.value_or(
      options.activation_bits == 16 ? CalibrationMethod::kMinMax : CalibrationMethod::kPercentile);
}

bool IsUsable(const kernels::Range& range) {
  return !range.has_non_finite && range.min <= range.max && (range.min != 0 || range.max != 0);
}

void NoteMissingRanges(const std::vector<const Value*>& values,
                       const std::vector<kernels::Range>& ranges, PassContext& context) {
  int64_t silent = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (IsUsable(ranges[i])) continue;
    Note note{.topic = "activations without a calibrated range",
              .subject = values[i]->name(),
              .text = "it is in a loop, or no sample reached it"};
    if (ranges[i].has_non_finite) {
      note.topic = "activations kept in float";
      note.text = "it is not finite on the calibration data";
    } else if (ranges[i].min == 0 && ranges[i].max == 0) {
      ++silent;
      note.text = "it is 0 on every sample";
    }
    context.notes.push_back(std::move(note));
  }
  if (silent == 0) return;
  Log(LogLevel::kWarning, absl::StrCat("--calibration gives no range for ", silent,
                                       " of the activations, being 0 on every sample; use real "
                                       "inputs, with padding if you will have any"));
}

Value* AddPair(Value& value, Graph& graph, const Grid& grid, bool replaces_value) {
  Model& model = graph.model();
  const std::string name = value.name();
  const auto constant = [&](const char* suffix, DataType type, double number) {
    return graph.AddInitializer(model.FreshName(name + suffix), MakeScalar(type, number));
  };
  Value* scale = constant("_scale", DataType::kFloat, grid.scale);
  Value* zero_point = constant("_zero_point", grid.type(), grid.zero_point);
  const auto bounds = replaces_value ? ClampBounds(value.producer()) : std::nullopt;
  Value* source = bounds && grid.ClampsAtLeastTo(*bounds) ? value.producer()->input(0) : &value;
  Value* codes = GraphBuilder(graph).AddNamed(name + "_quantized", {"QuantizeLinear"},
                                              {source, scale, zero_point});
  Value* restored = GraphBuilder(graph).AddNamed(name + "_dequantized", {"DequantizeLinear"},
                                                 {codes, scale, zero_point});
  if (replaces_value && value.is_graph_output()) {
    value.set_name(model.FreshName(name + "_float"));
    restored->set_name(name);
  }
  return restored;
}

absl::Status MakeRoomForBiases(Weight& weight, const IntegerInputs& inputs, Int8Range range) {
  std::vector<float> scales;
  for (const WeightUse& use : weight.uses) {
    const auto bias = inputs.contains(use.node) ? IntegerBias(weight, use) : std::nullopt;
    if (!bias) continue;
    if (scales.empty()) {
      MILL_ASSIGN_OR_RETURN(scales, ChannelScales(weight));
    }
    for (size_t i = 0; i < bias->size(); ++i) {
      const double least_step = std::max(std::abs((*bias)[i]) / kLargestBiasCode, 2.0 * FLT_MIN);
      float& scale = scales[i % scales.size()];
      scale = std::clamp<double>(least_step / inputs.at(use.node).scale, scale, FLT_MAX);
    }
  }
  if (!scales.empty()) SetChannelScales(weight, scales, range);
  return absl::OkStatus();
}

absl::Status DequantizeWeight(const Weight& weight, const WeightUse& use,
                              const IntegerInputs& inputs, Lowering& lowering) {
  Patch patch;
  const Tensor scales = ScalesOperand(weight);
  const Tensor zeros =
      Tensor::FromBytes(DataType::kInt8, scales.dims(), std::string(scales.element_count(), '\0'));
  const Ref operand = patch.Add({"DequantizeLinear", {{"axis", use.node->Is("Conv") ? 0 : 1}}},
                                {AddCodes(patch, weight, use), AddScales(patch, weight),
                                 patch.Constant(zeros, weight.name + "_zero_point")});
  auto bias = inputs.contains(use.node) ? IntegerBias(weight, use) : std::nullopt;
  if (bias) {
    MILL_RETURN_IF_ERROR(CorrectBias(weight, use, *inputs.at(use.node).means, *bias));
    MILL_ASSIGN_OR_RETURN(std::vector<float> steps, ChannelScales(weight));
    for (float& step : steps) step *= inputs.at(use.node).scale;
    patch.SetInput(*use.node, 2, AddBias(patch, use.node->input(2)->name(), *bias, steps));
  }
  return lowering.ReplaceOperand(use, operand, std::move(patch));
}

}  // namespace onnxmill::internal
