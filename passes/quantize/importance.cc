#include "passes/quantize/importance.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/activations.h"
#include "passes/quantize/median.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// A channel that the samples hardly used may matter on other inputs. It counts as at least this
// share of the median channel.
constexpr double kLeastShare = 0.1;

struct ChannelSums {
  explicit ChannelSums(size_t channels) : squares(channels), magnitudes(channels) {}

  absl::Status Add(const Tensor& activations) {
    size_t channel = 0;
    return ForEachRunOfFloats(activations, [&](std::span<const float> values) {
      for (const double value : values) {
        if (std::isfinite(value)) {
          squares[channel] += value * value;
          magnitudes[channel] += std::abs(value);
        }
        if (++channel == squares.size()) channel = 0;
      }
    });
  }

  void Add(const ChannelSums& other) {
    if (other.squares.size() != squares.size()) return;
    std::ranges::transform(squares, other.squares, squares.begin(), std::plus());
    std::ranges::transform(magnitudes, other.magnitudes, magnitudes.begin(), std::plus());
  }

  std::vector<double> squares;
  std::vector<double> magnitudes;
};

Tensor Normalized(std::vector<double> sums) {
  if (sums.empty() || std::ranges::max(sums) == 0) return {};
  const double largest = std::ranges::max(sums);
  const double least = std::max(kLeastShare * Median(sums), 1e-12 * largest);
  for (double& sum : sums) sum = std::max(sum, least) / largest;
  return MakeTensor(DataType::kFloat, {std::ssize(sums)}, sums);
}

// Whether it comes from a normalization, or is divided by a root that the model computes.
bool IsNormalized(const Value* value) {
  while (const Node* cast = Producer(value, "Cast")) value = cast->input(0);
  const Node* node = value ? value->producer() : nullptr;
  if (!node) return false;
  const auto inverts_root = [](const Node* it) {
    return it && (it->Is("Pow") ||
                  (it->IsAnyOf({"Div", "Reciprocal"}) && Producer(it->inputs().back(), "Sqrt")));
  };
  if (node->Is("Mul")) return std::ranges::any_of(node->inputs(), inverts_root, &Value::producer);
  return OperatorOf(*node).category == Category::kNormalizes ||
         (node->Is("Div") && inverts_root(node));
}

// The gain and the bias, which may be null, that were last applied to the channels of `value`.
std::array<const Value*, 2> GainAndBias(const Value* value, Gains gains) {
  const Node* node = value->producer();
  for (; node && (IsReshaping(*node) || node->IsAnyOf({"Cast", "Slice"}));
       node = value->producer()) {
    value = node->input(0);
  }
  if (!node || value->output_index() != 0) return {};
  if (const InputRoles& roles = OperatorOf(*node).inputs; roles.gain != 0)
    return {node->input(std::countr_zero(roles.gain)), node->input(std::countr_zero(roles.shift))};
  const OperandPair shift = node->Is("Add") ? FindConstantOperand(node) : OperandPair();
  const OperandPair gain = FindConstantOperand(Producer(shift ? shift.other : value, "Mul"));
  if (!gain || (gains == Gains::kOfNorms && !IsNormalized(gain.other))) return {};
  return {gain.found, shift.found};
}

}  // namespace

std::vector<double> EstimateMeanSquares(const Weight& weight, const WeightUse& use, Gains gains) {
  const Value* input = ActivationOf(use);
  if (!input) return {};
  const int64_t channels = weight.Matrix().dims()[0];
  std::optional<ChannelSums> sums;
  for (const Value* factor : GainAndBias(input, gains)) {
    const Tensor* tensor = ConstantOf(factor);
    if (!tensor || tensor->dims() != Dims{channels}) break;
    if (!sums) sums.emplace(channels);
    // A read that fails here fails again in the saver, which reports it.
    sums->Add(*tensor).IgnoreError();
  }
  return sums ? sums->squares : std::vector<double>();
}

Tensor EstimateImportance(const Weight& weight) {
  std::vector<double> sums(weight.Matrix().dims()[0]);
  for (const WeightUse& use : weight.uses) {
    std::ranges::transform(EstimateMeanSquares(weight, use, Gains::kAny), sums, sums.begin(),
                           std::plus());
  }
  return Normalized(std::move(sums));
}

absl::StatusOr<std::vector<MeasuredChannels>> MeasureChannels(const Model& model,
                                                              const std::vector<Weight*>& weights,
                                                              SampleRange samples,
                                                              Calibration& calibration) {
  std::vector<const Value*> inputs;
  std::vector<ChannelSums> of_inputs;
  absl::flat_hash_map<const Value*, size_t> index_of;
  for (const Weight* weight : weights) {
    for (const WeightUse& use : weight->uses) {
      const Value* input = ActivationOf(use);
      if (!input || !index_of.try_emplace(input, inputs.size()).second) continue;
      inputs.push_back(input);
      of_inputs.emplace_back(weight->Matrix().dims()[0]);
    }
  }
  std::vector<MeasuredChannels> measured(weights.size());
  if (inputs.empty()) return measured;
  MILL_RETURN_IF_ERROR(calibration.Observe(
      model, inputs, samples,
      [&](int64_t, size_t i, const Tensor& it) { return of_inputs[i].Add(it); }));

  for (size_t i = 0; i < weights.size(); ++i) {
    ChannelSums sums(weights[i]->Matrix().dims()[0]);
    for (const WeightUse& use : weights[i]->uses) {
      if (const Value* input = ActivationOf(use)) sums.Add(of_inputs[index_of[input]]);
    }
    measured[i].importance = Normalized(std::move(sums.squares));
    if (measured[i].importance) measured[i].sizes = std::move(sums.magnitudes);
  }
  return measured;
}

}  // namespace onnxmill::internal
