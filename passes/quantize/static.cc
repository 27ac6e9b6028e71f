// Calibrated quantization, as QuantizeLinear and DequantizeLinear around the original nodes:
// uint8 activations, int8 weights and int32 biases.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/activations.h"
#include "passes/quantize/bias_correction.h"
#include "passes/quantize/dynamic.h"
#include "passes/quantize/equalization.h"
#include "passes/quantize/int8_weight.h"
#include "passes/quantize/method.h"
#include "passes/quantize/placement.h"
#include "passes/quantize/smoothing.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/foreign_graph.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// Leaves the other half of int32 to the sum of products.
constexpr double kLargestBiasCode = 1 << 30;

// The uint8 codes of an activation.
struct Grid {
  explicit Grid(const kernels::Range& range) {
    const double low = std::min(range.min, 0.0f);
    const double width = std::max(range.max, 0.0f) - low;
    if (width / 255 < FLT_MIN) return;
    scale = static_cast<float>(width / 255);
    zero_point = std::clamp<int>(std::lround(-low / scale), 0, 255);
  }

  bool ClampsAtLeastTo(std::pair<double, double> bounds) const {
    const double step = scale * (1 - 1e-6);
    return -zero_point * step >= bounds.first && (255 - zero_point) * step <= bounds.second;
  }

  float scale = 1;
  int zero_point = 0;
};

// Whether a runtime would fuse the node with the pairs around it.
bool HasIntegerKernel(const Weight& weight, const WeightUse& use) {
  return use.kind != Kind::kLookup && !weight.smoothing.of_rows && use.node->is_standard() &&
         weight.tensor.type() == DataType::kFloat && !use.node->input(0)->constant();
}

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

void InsertPair(const QuantizedValue& placed, const Grid& grid, const NodeSet& integer_nodes) {
  Value* value = placed.value;
  Graph& graph = *placed.graph;
  Model& model = graph.model();
  const std::string name = value->name();
  const std::vector<Use> uses = value->uses();
  const auto constant = [&](const char* suffix, DataType type, double number) {
    return graph.AddInitializer(model.FreshName(name + suffix), MakeScalar(type, number));
  };
  Value* scale = constant("_scale", DataType::kFloat, grid.scale);
  Value* zero_point = constant("_zero_point", DataType::kUint8, grid.zero_point);
  const auto bounds = placed.is_integer_result ? ClampBounds(value->producer()) : std::nullopt;
  Value* source = bounds && grid.ClampsAtLeastTo(*bounds) ? value->producer()->input(0) : value;
  Value* codes = GraphBuilder(graph).AddNamed(name + "_quantized", {"QuantizeLinear"},
                                              {source, scale, zero_point});
  Value* restored = GraphBuilder(graph).AddNamed(name + "_dequantized", {"DequantizeLinear"},
                                                 {codes, scale, zero_point});
  if (placed.is_integer_result && value->is_graph_output()) {
    value->set_name(model.FreshName(name + "_float"));
    restored->set_name(name);
  }
  for (const Use& use : uses) {
    const bool is_integer_input =
        integer_nodes.contains(use.node) && use.index == 0 && &use.node->graph() == &graph;
    if (placed.is_integer_result || is_integer_input) use.node->SetInput(use.index, restored);
    // They are all 1 here, but the integer kernel knows no such attribute.
    if (placed.is_integer_result && use.node->Is("AveragePool")) {
      use.node->RemoveAttribute("dilations");
    }
  }
  EraseIfUnused(value);
}

class StaticInt8 : public Method {
 public:
  StaticInt8(const QuantizeOptions& options, const QuantizeSupport& support)
      : range_(options.int8_range.value_or(Int8Range::kPortable)),
        method_(options.calibration_method.value_or(CalibrationMethod::kPercentile)),
        support_(support) {}

  std::string name() const override { return "int8"; }
  // A small layer left in float would cut the chain of integer kernels.
  int64_t default_min_elements() const override { return 0; }

  std::string Refusal(const Weight& weight, ShapeAnalysis& shapes) const override {
    if (weight.Has(Kind::kConvolution) && !weight.Has(Kind::kLayer)) {
      return weight.tensor.type() == DataType::kFloat
                 ? ""
                 : "integer convolutions stand in for float32 ones; start from the float32 model";
    }
    return DynamicRefusal(weight, support_, shapes);
  }

  int64_t LeastOpset(const Weight&, ShapeAnalysis&) const override { return since::kChannelScales; }

  absl::StatusOr<int64_t> Prepare(Model& model, const std::vector<Weight*>& weights,
                                  PassContext& context) override {
    if (!context.calibration) {
      return UsageError("--int8-static needs sample inputs; give --calibration DIR");
    }
    const auto is_seen = [](const Value& value) { return !IsForeign(value.graph()); };
    const NodeSet nodes = NodesWhoseInput(is_seen, weights);
    return EqualizeChannels(model, weights, nodes, Place(model, nodes, is_seen),
                            *context.calibration);
  }

  absl::Status Study(const Model& model, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    // Equalizing leaves a tied table alone. Where it needs that, it is quantized as by --int8.
    for (Weight* weight : weights) {
      if (weight->Has(Kind::kLookup)) Smooth(*weight, kForChannels);
    }
    MILL_RETURN_IF_ERROR(FindChannelScales(weights, range_, context.resources));
    const auto any = [](const Value&) { return true; };
    std::vector<const Value*> values;
    absl::flat_hash_set<const Value*> listed;
    for (const auto& placed : Place(model, NodesWhoseInput(any, weights), any)) {
      if (listed.insert(placed.value).second) values.push_back(placed.value);
    }
    std::vector<ChannelMeans> means(values.size());
    const auto add_to_means = [&](int64_t, size_t i, const Tensor& it) { return means[i].Add(it); };
    MILL_ASSIGN_OR_RETURN(
        const std::vector<kernels::Range> ranges,
        CalibrateRanges(model, values, method_, *context.calibration, add_to_means));
    int64_t silent = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& name = values[i]->name();
      if (ranges[i].has_non_finite) {
        non_finite_.insert(name);
        context.notes.push_back({.topic = "activations kept in float",
                                 .subject = name,
                                 .text = "it is not finite on the calibration data"});
      } else if (ranges[i].min == 0 && ranges[i].max == 0) {
        ++silent;
        context.notes.push_back({.topic = "activations without a calibrated range",
                                 .subject = name,
                                 .text = "it is 0 on every sample"});
      } else if (ranges[i].min <= ranges[i].max) {
        grids_.emplace(name, Grid(ranges[i]));
        means_.emplace(name, means[i].Get());
      } else {
        context.notes.push_back({.topic = "activations without a calibrated range",
                                 .subject = name,
                                 .text = "it is in a loop, or no sample reached it"});
      }
    }
    if (silent > 0) {
      Log(LogLevel::kWarning,
          absl::StrCat("--calibration gives no range for ", silent,
                       " of the activations, being 0 on every sample; use real inputs"));
    }
    return absl::OkStatus();
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    const NodeSet float_nodes =
        NodesWhoseInput([&](const Value& it) { return non_finite_.contains(it.name()); }, weights);
    const IntegerInputs inputs = QuantizeActivations(model, weights);
    Lowering lowering(model);
    for (Weight* weight : weights) {
      MILL_RETURN_IF_ERROR(MakeRoomForBiases(*weight, inputs));
      for (const WeightUse& use : weight->uses) {
        const bool keeps_node = use.kind == Kind::kConvolution || inputs.contains(use.node) ||
                                float_nodes.contains(use.node);
        MILL_RETURN_IF_ERROR(keeps_node ? Dequantize(*weight, use, inputs, lowering)
                                        : LowerDynamically(*weight, use, support_, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
  struct IntegerInput {
    float scale;
    const std::vector<double>* means;
  };
  using IntegerInputs = absl::flat_hash_map<const Node*, IntegerInput>;

  std::vector<QuantizedValue> Place(const Model& model, const NodeSet& integer_nodes,
                                    absl::FunctionRef<bool(const Value&)> has_range) const {
    const auto can_read = [&](const Use& use) { return support_.ReadsDequantized(*use.node); };
    return PlaceQuantization(model, integer_nodes, [&](const Value& result) {
      return has_range(result) && std::ranges::all_of(result.uses(), can_read);
    });
  }

  IntegerInputs QuantizeActivations(Model& model, const std::vector<Weight*>& weights) const {
    // Calibration can't see into a foreign graph, whose inputs may share names with outer values.
    const auto has_range = [&](const Value& value) {
      return !IsForeign(value.graph()) && grids_.contains(value.name());
    };
    const NodeSet integer_nodes = NodesWhoseInput(has_range, weights);
    const std::vector<QuantizedValue> placement = Place(model, integer_nodes, has_range);
    absl::flat_hash_map<std::pair<const Graph*, const Value*>, Grid> grids;
    for (const QuantizedValue& it : placement) {
      const Grid grid =
          it.moved_from ? grids.at({it.graph, it.moved_from}) : grids_.at(it.value->name());
      grids.try_emplace({it.graph, it.value}, grid);
    }
    IntegerInputs inputs;
    for (const Node* node : integer_nodes) {
      inputs[node] = {grids.at({&node->graph(), node->input(0)}).scale,
                      &means_.at(node->input(0)->name())};
    }
    for (const QuantizedValue& it : placement) {
      InsertPair(it, grids.at({it.graph, it.value}), integer_nodes);
    }
    return inputs;
  }

  // Among those that have an integer kernel.
  static NodeSet NodesWhoseInput(absl::FunctionRef<bool(const Value&)> passes,
                                 const std::vector<Weight*>& weights) {
    NodeSet nodes;
    for (const Weight* weight : weights) {
      if (!weight->refusal.empty()) continue;
      for (const WeightUse& use : weight->uses) {
        if (HasIntegerKernel(*weight, use) && passes(*use.node->input(0))) nodes.insert(use.node);
      }
    }
    return nodes;
  }

  // A bias is counted in steps of input scale * weight scale. Where it would take too many, as in
  // a pruned channel, the weight's scale is raised. A grouped ConvTranspose repeats its scales.
  absl::Status MakeRoomForBiases(Weight& weight, const IntegerInputs& inputs) const {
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
    if (!scales.empty()) SetChannelScales(weight, scales, range_);
    return absl::OkStatus();
  }

  static absl::Status Dequantize(const Weight& weight, const WeightUse& use,
                                 const IntegerInputs& inputs, Lowering& lowering) {
    Patch patch;
    const Tensor scales = ScalesOperand(weight);
    const Tensor zeros = Tensor::FromBytes(DataType::kInt8, scales.dims(),
                                           std::string(scales.element_count(), '\0'));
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

  static Ref AddBias(Patch& patch, const std::string& name, const std::vector<double>& bias,
                     const std::vector<float>& steps) {
    std::vector<double> codes;
    std::vector<double> scales;
    for (size_t i = 0; i < bias.size(); ++i) {
      scales.push_back(steps[i % steps.size()]);
      codes.push_back(std::nearbyint(bias[i] / scales.back()));
    }
    const Dims dims = {std::ssize(bias)};
    return patch.Add(
        {"DequantizeLinear", {{"axis", 0}}},
        {patch.Constant(MakeTensor(DataType::kInt32, dims, codes), name + "_quantized"),
         patch.Constant(MakeTensor(DataType::kFloat, dims, scales), name + "_scale")});
  }

  Int8Range range_;
  CalibrationMethod method_;
  const QuantizeSupport& support_;
  // By the value's name, which a clone of the model keeps.
  absl::flat_hash_map<std::string, Grid> grids_;
  absl::flat_hash_map<std::string, std::vector<double>> means_;
  absl::flat_hash_set<std::string> non_finite_;
};

}  // namespace

std::unique_ptr<Method> StaticInt8Method(const QuantizeRequest& request) {
  return std::make_unique<StaticInt8>(request.options, *request.goal.target->quantization);
}

}  // namespace onnxmill::internal
