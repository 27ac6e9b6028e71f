// Calibrated quantization, as QuantizeLinear and DequantizeLinear around the original nodes:
// uint8 or uint16 activations, int8 weights and int32 biases.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/activations.h"
#include "passes/quantize/bias_correction.h"
#include "passes/quantize/dynamic.h"
#include "passes/quantize/equalization.h"
#include "passes/quantize/int8_weight.h"
#include "passes/quantize/method.h"
#include "passes/quantize/pairs.h"
#include "passes/quantize/placement.h"
#include "passes/quantize/smoothing.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/foreign_graph.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// Whether a runtime would fuse the node with the pairs around it.
bool HasIntegerKernel(const Weight& weight, const WeightUse& use) {
  return use.kind != Kind::kLookup && !weight.smoothing.of_rows && use.node->is_standard() &&
         weight.tensor.type() == DataType::kFloat && !use.node->input(0)->constant();
}

void InsertPair(const QuantizedValue& placed, const Grid& grid, const NodeSet& integer_nodes) {
  Value* value = placed.value;
  Graph& graph = *placed.graph;
  const std::vector<Use> uses = value->uses();
  Value* restored = AddPair(*value, graph, grid, placed.is_integer_result);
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
        method_(CalibrationMethodOf(options)),
        bits_(options.activation_bits.value_or(8)),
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

  int64_t LeastOpset(const Weight&, ShapeAnalysis&) const override {
    return LeastOpsetOfPairs(bits_);
  }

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
    NoteMissingRanges(values, ranges, context);
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& name = values[i]->name();
      if (ranges[i].has_non_finite) non_finite_.insert(name);
      if (!IsUsable(ranges[i])) continue;
      grids_.emplace(name, Grid(ranges[i], bits_));
      means_.emplace(name, means[i].Get());
    }
    return absl::OkStatus();
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    const NodeSet float_nodes =
        NodesWhoseInput([&](const Value& it) { return non_finite_.contains(it.name()); }, weights);
    const IntegerInputs inputs = QuantizeActivations(model, weights);
    Lowering lowering(model);
    for (Weight* weight : weights) {
      MILL_RETURN_IF_ERROR(MakeRoomForBiases(*weight, inputs, range_));
      for (const WeightUse& use : weight->uses) {
        const bool keeps_node = use.kind == Kind::kConvolution || inputs.contains(use.node) ||
                                float_nodes.contains(use.node);
        MILL_RETURN_IF_ERROR(keeps_node ? DequantizeWeight(*weight, use, inputs, lowering)
                                        : LowerDynamically(*weight, use, support_, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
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

  Int8Range range_;
  CalibrationMethod method_;
  int bits_;
  const QuantizeSupport& support_;
  // By the value's name, which a clone of the model keeps.
  absl::flat_hash_map<std::string, Grid> grids_;
  absl::flat_hash_map<std::string, std::vector<double>> means_;
  absl::flat_hash_set<std::string> non_finite_;
};

}  // namespace

std::unique_ptr<Method> StaticInt8Method(const QuantizeRequest& request) {
  const QuantizeSupport& support = *request.goal.target->quantization;
  if (support.QuantizesEveryOperator()) return EveryOperatorMethod(request);
  return std::make_unique<StaticInt8>(request.options, support);
}

}  // namespace onnxmill::internal
