// Calibrated quantization for a processor that computes in integers alone. Every float value of the
// main graph passes through QuantizeLinear and DequantizeLinear, and every float constant is stored
// as codes: the weights of convolutions and products in int8 by channel, their biases in int32, and
// the rest like an activation, with one scale.

#include <algorithm>
#include <cmath>

#include "passes/opset/convert.h"
#include "passes/quantize/activations.h"
#include "passes/quantize/bias_correction.h"
#include "passes/quantize/constant_codes.h"
#include "passes/quantize/int8_weight.h"
#include "passes/quantize/masks.h"
#include "passes/quantize/method.h"
#include "passes/quantize/placement.h"
#include "passes/quantize/whole_numbers.h"
#include "passes/selection.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// Such processors refuse a narrower range.
constexpr float kLeastWidth = 1e-4;

bool IsLayer(const WeightUse& use) {
  return use.kind == Kind::kProduct || use.kind == Kind::kConvolution;
}

bool IsOfPair(const Node& node) { return node.IsAnyOf({"DequantizeLinear", "QuantizeLinear"}); }

// Whether its results are codes of its first input, which it would not convert to another grid.
bool KeepsGrid(const Node& node) {
  return HasTrait(node, trait::kRearranges) || node.Is("MaxPool");
}

// As opposed to a bound, a rate or a scale, which the processor wants in float.
bool IsData(const Use& use) {
  return !IsOfPair(*use.node) && !Contains(OperatorOf(*use.node).inputs.parameters, use.index) &&
         (use.index == 0 || !use.node->IsAnyOf({"Clip", "Pad"}));
}

// The lookup tables of these operators have a fixed output.
std::optional<Grid> FixedGrid(const Node* node, int bits) {
  if (node && node->IsAnyOf({"Sigmoid", "Softmax"})) return Grid(std::ldexp(1.0f, -bits), 0, bits);
  if (node && node->Is("Tanh")) return Grid(std::ldexp(1.0f, 1 - bits), 1 << (bits - 1), bits);
  return std::nullopt;
}

// The finest whose scale is a power of two, unless that is more than 1. The processor loses digits
// between grids whose scales lie far apart, so a scale of 1 would not do.
std::optional<Grid> GridOfWholeNumbers(const kernels::Range& range, int bits) {
  const int zero_point = range.min < 0 ? 1 << (bits - 1) : 0;
  const int digits = std::ilogb(std::max(range.magnitude(), 1.0f)) + 1 + (range.min < 0);
  if (digits > bits) return std::nullopt;
  return Grid(std::ldexp(1.0f, digits - bits), zero_point, bits);
}

class EveryOperator : public Method {
 public:
  explicit EveryOperator(const QuantizeRequest& request)
      : request_(request),
        range_(request.options.int8_range.value_or(Int8Range::kFull)),
        bits_(request.options.activation_bits.value_or(8)) {}

  std::string name() const override { return bits_ == 8 ? "int8" : "16-bit activations"; }
  int64_t default_min_elements() const override { return 0; }
  bool takes_all_constants() const override { return true; }

  std::string Refusal(const Weight& weight, ShapeAnalysis&) const override {
    if (weight.tensor.type() == DataType::kFloat) return "";
    return "integer operators stand in for float32 ones; start from the float32 model";
  }

  int64_t LeastOpset(const Weight&, ShapeAnalysis&) const override {
    return LeastOpsetOfPairs(bits_);
  }

  absl::StatusOr<int64_t> Prepare(Model& model, const std::vector<Weight*>&,
                                  PassContext& context) override {
    if (!context.calibration)
      return UsageError("--int8-static needs sample inputs; give --calibration DIR");
    // A model without weights gets pairs too.
    MILL_RETURN_IF_ERROR(
        RequireOpset(model, LeastOpsetOfPairs(bits_), request_.goal, name(), context).status());
    MILL_ASSIGN_OR_RETURN(floors_, NarrowMasks(model, context));
    MILL_RETURN_IF_ERROR(LoosenTestsForZero(model, kLeastWidth, context));
    return 1;
  }

  absl::Status Study(const Model& model, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    std::vector<Weight*> of_layers;
    for (Weight* weight : weights) {
      weight->format = absl::StrCat("uint", bits_, " with one scale");
      if (std::ranges::any_of(weight->uses, IsLayer)) of_layers.push_back(weight);
    }
    MILL_RETURN_IF_ERROR(FindChannelScales(of_layers, range_, context.resources));
    MILL_RETURN_IF_ERROR(Calibrate(model, context));
    return FindGridsOfConstants(model, of_layers, context);
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    Graph& graph = model.graph();
    MILL_ASSIGN_OR_RETURN(const Selection excluded, Selection::Make(request_.goal.exclude, model));
    const std::vector<std::pair<Value*, Grid>> placed = Place(graph, excluded);
    const IntegerInputs inputs = FindIntegerInputs(placed);
    const auto choices = FindChoices(graph, placed, excluded);
    for (const auto& [value, grid] : placed) InsertPair(*value, grid);
    for (const auto& [node, grid] : choices) PutOperandsOn(grid, *node);
    Lowering lowering(model);
    for (Weight* weight : weights) {
      if (!weight->quantized.codes) continue;
      MILL_RETURN_IF_ERROR(MakeRoomForBiases(*weight, inputs, range_));
      for (const WeightUse& use : weight->uses) {
        if (IsLayer(use)) MILL_RETURN_IF_ERROR(DequantizeWeight(*weight, use, inputs, lowering));
      }
    }
    for (Value* constant : graph.initializers()) StoreAsCodes(*constant, excluded);
    return absl::OkStatus();
  }

 private:
  absl::Status Calibrate(const Model& model, PassContext& context) {
    std::vector<const Value*> values;
    for (const Value* value : DefinedValues(model.graph())) {
      if (!value->initializer() && !value->uses().empty() &&
          context.shapes.Of(value).type == DataType::kFloat)
        values.push_back(value);
    }
    std::vector<ChannelMeans> means(values.size());
    const auto has_bias = [](const Use& use) { return use.node->IsAnyOf({"Conv", "Gemm"}); };
    const auto add_to_means = [&](int64_t, size_t i, const Tensor& it) {
      return std::ranges::any_of(values[i]->uses(), has_bias) ? means[i].Add(it) : absl::OkStatus();
    };
    MILL_ASSIGN_OR_RETURN(std::vector<kernels::Range> ranges,
                          CalibrateRanges(model, values, CalibrationMethodOf(request_.options),
                                          *context.calibration, add_to_means));
    NoteMissingRanges(values, ranges, context);
    const auto whole = FindWholeNumbers(model.graph(), context.shapes);
    for (size_t i = 0; i < values.size(); ++i) {
      kernels::Range& range = ranges[i];
      if (range.has_non_finite || range.min > range.max) continue;
      const std::string& name = values[i]->name();
      if (const auto floor = floors_.find(name); floor != floors_.end())
        range.min = std::max(range.min, floor->second);
      if (const auto grid =
              whole.contains(values[i]) ? GridOfWholeNumbers(range, bits_) : std::nullopt) {
        grids_.emplace(name, *grid);
      }
      range.max = std::max(range.max, std::min(range.min, 0.0f) + kLeastWidth);
      grids_.emplace(name, FixedGrid(values[i]->producer(), bits_).value_or(Grid(range, bits_)));
      means_.emplace(name, means[i].Get());
    }
    return absl::OkStatus();
  }

  absl::Status FindGridsOfConstants(const Model& model, const std::vector<Weight*>& of_layers,
                                    PassContext& context) {
    absl::flat_hash_set<const Value*> spared;
    for (const Weight* weight : of_layers) {
      // --max-error widens a weight by leaving it out, and then it needs a grid.
      if (std::ranges::all_of(weight->uses, IsLayer) && !request_.options.max_error)
        spared.insert(weight->initializer);
    }
    for (const Value* value : model.graph().initializers()) {
      const Tensor* tensor = value->constant();
      if (!tensor || tensor->type() != DataType::kFloat || tensor->element_count() == 0 ||
          spared.contains(value))
        continue;
      MILL_ASSIGN_OR_RETURN(const kernels::Range range, ValueRange(*tensor, context.resources));
      if (!range.has_non_finite) grids_.emplace(value->name(), GridOfConstant(range, bits_));
    }
    return absl::OkStatus();
  }

  // The values that get a pair, in running order.
  std::vector<std::pair<Value*, Grid>> Place(const Graph& graph, const Selection& excluded) const {
    std::vector<std::pair<Value*, Grid>> placed;
    absl::flat_hash_map<const Value*, Grid> chosen;
    const auto is_quantized = [&](const Use& use) {
      return !use.node->is_exit() && IsData(use) && !excluded.Has(*use.node);
    };
    for (Value* value : DefinedValues(graph)) {
      const Node* producer = value->producer();
      const auto own = grids_.find(value->name());
      if (own == grids_.end()) continue;
      const auto source =
          producer && KeepsGrid(*producer) ? chosen.find(producer->input(0)) : chosen.end();
      const Grid grid = source != chosen.end() ? source->second : own->second;
      const bool is_wanted =
          (producer && !excluded.Has(*producer) && std::ranges::all_of(value->uses(), IsData)) ||
          std::ranges::any_of(value->uses(), is_quantized);
      if (!is_wanted || (producer && IsOfPair(*producer)) || IsClampedByNextPair(*value)) continue;
      chosen.emplace(value, grid);
      if (!value->initializer()) placed.emplace_back(value, grid);
    }
    return placed;
  }

  // Then the Relu or the Clip after it goes, and the finer grid of that one's result serves.
  bool IsClampedByNextPair(const Value& value) const {
    const Node* user = value.sole_user();
    const auto bounds = ClampBounds(user);
    if (!bounds || !value.producer() || KeepsGrid(*value.producer()) ||
        FixedGrid(value.producer(), bits_))
      return false;
    const auto next = grids_.find(user->output()->name());
    return next != grids_.end() && next->second.ClampsAtLeastTo(*bounds);
  }

  IntegerInputs FindIntegerInputs(const std::vector<std::pair<Value*, Grid>>& placed) const {
    IntegerInputs inputs;
    for (const auto& [value, grid] : placed) {
      for (const auto& [node, index] : value->uses()) {
        if (index == 0) inputs[node] = {grid.scale, &means_.at(value->name())};
      }
    }
    return inputs;
  }

  // A Where picks codes, and takes those of both operands to be on one grid. This finds each, with
  // a grid that covers both.
  std::vector<std::pair<Node*, Grid>> FindChoices(
      const Graph& graph, const std::vector<std::pair<Value*, Grid>>& placed,
      const Selection& excluded) const {
    const absl::flat_hash_map<const Value*, Grid> of_values(placed.begin(), placed.end());
    const auto grid_of = [&](const Value* value) -> const Grid* {
      if (const auto found = of_values.find(value); found != of_values.end()) return &found->second;
      const auto found = value->constant() ? grids_.find(value->name()) : grids_.end();
      return found != grids_.end() ? &found->second : nullptr;
    };
    std::vector<std::pair<Node*, Grid>> choices;
    for (Node* node : graph.nodes()) {
      if (!node->Is("Where") || excluded.Has(*node) || !grid_of(node->input(1)) ||
          !grid_of(node->input(2)))
        continue;
      kernels::Range both;
      for (const Value* operand : {node->input(1), node->input(2)}) {
        const std::optional<double> number = UniformOf(operand);
        const auto only = static_cast<float>(number.value_or(0));
        both.Merge(number ? kernels::Range{only, only} : grid_of(operand)->range());
      }
      choices.emplace_back(node, Grid(both, bits_));
    }
    return choices;
  }

  static void PutOperandsOn(const Grid& grid, Node& choice) {
    for (const int index : {1, 2}) {
      Value& operand = *choice.input(index);
      choice.SetInput(index, operand.constant() ? AddCodes(operand, grid)
                                                : AddPair(operand, choice.graph(), grid, false));
      EraseIfUnused(&operand);
    }
  }

  // Returns what stands for the constant.
  static Value* AddCodes(const Value& constant, const Grid& grid) {
    const std::string& name = constant.name();
    GraphBuilder builder(constant.graph());
    return builder.AddNamed(
        name + "_dequantized", {"DequantizeLinear"},
        {builder.Constant(CodesOn(grid, *constant.constant()), name + "_quantized"),
         builder.Constant(MakeScalar(DataType::kFloat, grid.scale), name + "_scale"),
         builder.Constant(MakeScalar(grid.type(), grid.zero_point), name + "_zero_point")});
  }

  static void InsertPair(Value& value, const Grid& grid) {
    const std::vector<Use> uses = value.uses();
    const bool is_result = value.producer() != nullptr;
    // A clamp whose input has a pair of its own is an operator like any other.
    const bool follows_pair = is_result && ClampBounds(value.producer()) &&
                              Producer(value.producer()->input(0), "DequantizeLinear");
    Value* restored = AddPair(value, value.graph(), grid, is_result);
    if (follows_pair) restored->producer()->input(0)->producer()->SetInput(0, &value);
    for (const Use& use : uses) {
      if (use.node->is_exit() ? is_result : IsData(use)) use.node->SetInput(use.index, restored);
    }
    if (is_result) EraseIfUnused(&value);
  }

  void StoreAsCodes(Value& constant, const Selection& excluded) const {
    const auto found = grids_.find(constant.name());
    if (found == grids_.end() || excluded.Has(constant)) return;
    std::vector<Use> uses = constant.uses();
    std::erase_if(uses, [&](const Use& use) {
      return use.node->is_exit() || use.node->graph().owner() || !IsData(use) ||
             excluded.Has(*use.node);
    });
    if (uses.empty()) return;
    Value* restored = AddCodes(constant, found->second);
    for (const auto& [node, index] : uses) node->SetInput(index, restored);
    EraseIfUnused(&constant);
  }

  QuantizeRequest request_;
  Int8Range range_;
  int bits_;
  // By the value's name, which a clone of the model keeps.
  ScoreFloors floors_;
  absl::flat_hash_map<std::string, Grid> grids_;
  absl::flat_hash_map<std::string, std::vector<double>> means_;
};

}  // namespace

std::unique_ptr<Method> EveryOperatorMethod(const QuantizeRequest& request) {
  return std::make_unique<EveryOperator>(request);
}

}  // namespace onnxmill::internal
