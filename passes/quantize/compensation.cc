#include "passes/quantize/compensation.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/blocks.h"
#include "passes/quantize/compensated_rounding.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

// Channels make up for each other only within a span of this many, which bounds the memory: three
// matrices of 64 MiB. It is a multiple of every block size.
constexpr int64_t kWidestSpan = 4096;
constexpr int64_t kLargestBlock = 256;
// Of a weight that many layers share, so many inputs are kept until the last is there.
constexpr size_t kMostInputs = 16;

// The weights that multiply the same inputs, as the query, key and value of an attention do.
struct Group {
  std::vector<const Value*> inputs;
  std::vector<Weight*> weights;
  int64_t place = 0;  // Of the node that reads the last input.
};

using Places = absl::flat_hash_map<const Node*, int64_t>;

Group GroupOf(Weight& weight, const Places& places) {
  std::vector<WeightUse> uses = weight.uses;
  std::erase_if(uses, [](const WeightUse& use) { return !ActivationOf(use); });
  std::ranges::sort(uses, {}, [&](const WeightUse& use) { return places.at(use.node); });
  Group group{.weights = {&weight}};
  const size_t count = std::min(uses.size(), kMostInputs);
  for (size_t i = 0; i < count; ++i) {
    const WeightUse& use = uses[i * uses.size() / count];
    group.inputs.push_back(ActivationOf(use));
    group.place = places.at(use.node);
  }
  return group;
}

// In running order.
std::vector<Group> FindGroups(const Model& model, const std::vector<Weight*>& weights) {
  Places places;
  for (const Node* node : AllNodes(model.graph())) places.emplace(node, places.size());
  std::vector<Group> groups;
  absl::flat_hash_map<std::vector<const Value*>, size_t> by_inputs;
  for (Weight* weight : weights) {
    Group own = weight->scheme ? GroupOf(*weight, places) : Group();
    if (own.inputs.empty()) continue;
    const auto [found, is_new] = by_inputs.try_emplace(own.inputs, groups.size());
    if (is_new) {
      groups.push_back(std::move(own));
    } else {
      groups[found->second].weights.push_back(weight);
      groups[found->second].place = std::min(groups[found->second].place, own.place);
    }
  }
  std::ranges::stable_sort(groups, {}, &Group::place);
  return groups;
}

bool HasOtherUses(const Weight& weight) { return !std::ranges::all_of(weight.uses, ActivationOf); }

// The inputs of a shared weight depend on its own errors, which no sweep has yet.
bool FollowsDrift(const Group& group) {
  return group.inputs.size() == 1 &&
         !std::ranges::all_of(group.weights, [](const Weight* it) { return HasOtherUses(*it); });
}

absl::Status RoundGroup(const Group& group, const std::vector<Tensor>& inputs,
                        const std::vector<Tensor>& in_float, PassContext& context) {
  const int64_t channels = inputs[0].dims().back();
  const int64_t spans = DivideUp(channels, kWidestSpan);
  const int64_t width = AlignUp(DivideUp(channels, spans), kLargestBlock);
  std::vector<std::vector<RoundedRows>> results(group.weights.size());
  for (int64_t first = 0; first < channels; first += width) {
    const int64_t count = std::min(width, channels - first);
    MILL_ASSIGN_OR_RETURN(const InputStatistics statistics,
                          MeasureInputs(inputs, in_float, first, count, context.resources));
    for (size_t i = 0; i < results.size(); ++i) {
      const Weight& weight = *group.weights[i];
      std::vector<float> factors(count, 1);
      if (const Tensor& of_inputs = weight.smoothing.of_inputs)
        MILL_RETURN_IF_ERROR(of_inputs.ReadBox({{first}, {count}}, factors.data()));
      MILL_ASSIGN_OR_RETURN(
          std::optional<RoundedRows> rounded,
          RoundWithCompensation(Sliced(weight.quantized.matrix, 0, first, first + count), factors,
                                *weight.scheme, statistics, HasOtherUses(weight),
                                *context.calibration, context.resources));
      if (rounded) results[i].push_back(*std::move(rounded));
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (std::ssize(results[i]) * width < channels) continue;
    const RoundedRows rows = Joined(results[i], 1);
    Weight& weight = *group.weights[i];
    weight.is_compensated = true;
    weight.quantized.codes = Turned(rows.codes);
    weight.quantized.scales = Turned(rows.scales);
    if (rows.zero_points) weight.quantized.zero_points = Turned(rows.zero_points);
  }
  return absl::OkStatus();
}

void ReplaceByQuantized(const Weight& weight, Sweep& sweep) {
  Tensor values = Dequantized(weight.quantized);
  if (const Tensor& factors = weight.smoothing.of_inputs)
    values = Scaled(values, factors.Reshaped({factors.element_count(), 1}));
  sweep.Replace(*weight.initializer, weight.channel_axis == 1 ? values : Turned(values));
}

}  // namespace

absl::Status Compensate(const Model& model, const std::vector<Weight*>& weights, Compensation how,
                        SampleRange samples, PassContext& context) {
  const std::vector<Group> groups = FindGroups(model, weights);
  if (groups.empty()) return absl::OkStatus();
  const bool is_in_sequence = how == Compensation::kInSequence;
  std::vector<const Value*> watched, watched_in_float;
  for (const Group& group : groups) {
    watched.insert(watched.end(), group.inputs.begin(), group.inputs.end());
    if (is_in_sequence && FollowsDrift(group)) watched_in_float.push_back(group.inputs[0]);
  }
  Calibration& calibration = *context.calibration;
  MILL_ASSIGN_OR_RETURN(const auto sweep, calibration.StartSweep(model, watched, samples));
  std::unique_ptr<Sweep> float_sweep;
  if (!watched_in_float.empty()) {
    MILL_ASSIGN_OR_RETURN(float_sweep, calibration.StartSweep(model, watched_in_float, samples));
  }
  for (const Weight* weight : weights) {
    if (is_in_sequence && weight->scheme && weight->IsOnlyLookedUp())
      ReplaceByQuantized(*weight, *sweep);
  }

  size_t next = 0, next_in_float = 0;
  for (const Group& group : groups) {
    std::vector<Tensor> inputs, in_float;
    for (size_t i = 0; i < group.inputs.size(); ++i) {
      MILL_ASSIGN_OR_RETURN(const std::vector<Tensor> seen, sweep->Take(next++));
      inputs.insert(inputs.end(), seen.begin(), seen.end());
    }
    if (is_in_sequence && FollowsDrift(group)) {
      MILL_ASSIGN_OR_RETURN(in_float, float_sweep->Take(next_in_float++));
    }
    // The two models may have taken other branches.
    if (in_float.size() != inputs.size()) in_float.clear();
    if (!inputs.empty()) MILL_RETURN_IF_ERROR(RoundGroup(group, inputs, in_float, context));
    for (const Weight* weight : group.weights) {
      if (is_in_sequence) ReplaceByQuantized(*weight, *sweep);
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
