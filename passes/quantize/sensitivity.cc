#include "passes/quantize/sensitivity.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "passes/quantize/compensation.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kSamplesPerTrial = 2;
constexpr int64_t kMostSamplesForRounding = 6;
// Between these bounds, the trials together cost two runs over all samples.
constexpr int64_t kRunsForTrials = 2;
constexpr int64_t kFewestTrials = 36;
constexpr int64_t kMostTrials = 256;

using Indices = std::vector<size_t>;

// The weights that play one part, each list in running order. A part is known by the weight's
// shape, by the operators around its first use, and by how many products read that input before it.
std::vector<Indices> SortByRole(const Model& model, const std::vector<Weight*>& weights) {
  absl::flat_hash_map<const Node*, Indices> by_first_use;
  for (size_t i = 0; i < weights.size(); ++i) by_first_use[weights[i]->uses[0].node].push_back(i);
  absl::flat_hash_map<const Value*, int> readers;
  absl::flat_hash_map<std::string, size_t> places;
  std::vector<Indices> roles;
  for (const Node* node : AllNodes(model.graph())) {
    const auto found = by_first_use.find(node);
    if (found == by_first_use.end()) continue;
    const Node* source = node->input(0)->producer();
    for (const size_t index : found->second) {
      const std::string role =
          absl::StrCat(Describe(weights[index]->tensor), source ? source->op_type() : "", " ",
                       node->op_type(), readers[node->input(0)]++);
      const auto [place, is_new] = places.try_emplace(role, roles.size());
      (is_new ? roles.emplace_back() : roles[place->second]).push_back(index);
    }
  }
  return roles;
}

std::vector<Indices> Chunks(const std::vector<Indices>& lists, size_t size) {
  std::vector<Indices> chunks;
  for (const Indices& list : lists) {
    for (size_t i = 0; i < list.size(); ++i)
      (i % size == 0 ? chunks.emplace_back() : chunks.back()).push_back(list[i]);
  }
  return chunks;
}

std::vector<Indices> PlanTrials(const Model& model, const std::vector<Weight*>& weights,
                                size_t most) {
  std::vector<Indices> roles = SortByRole(model, weights);
  // A model without repeated layers has nothing better than its order.
  if (roles.size() > most) {
    roles.assign(1, Indices(weights.size()));
    std::iota(roles[0].begin(), roles[0].end(), 0);
  }
  size_t size = (weights.size() + most - 1) / most;
  while (Chunks(roles, size).size() > most) size += size / 8 + 1;
  return Chunks(roles, size);
}

}  // namespace

absl::StatusOr<std::vector<double>> MeasureSensitivity(const Model& model, const Trials& trials,
                                                       const std::vector<Weight*>& weights,
                                                       bool compensates, PassContext& context) {
  const int64_t samples = context.calibration->sample_count();
  const SampleRange judging{std::max<int64_t>(samples - kSamplesPerTrial, 0), samples};
  std::vector<Weight> probes;
  std::vector<Weight*> pointers;
  probes.reserve(weights.size());
  for (const Weight* weight : weights) pointers.push_back(&probes.emplace_back(*weight));
  if (compensates && judging.begin > 0) {
    const SampleRange rounding{0, std::min(judging.begin, kMostSamplesForRounding)};
    MILL_RETURN_IF_ERROR(Compensate(model, pointers, Compensation::kEachAlone, rounding, context));
  }

  MILL_ASSIGN_OR_RETURN(const auto reference, context.calibration->Record(model, judging));
  const std::vector<Indices> plan = PlanTrials(
      model, weights,
      std::clamp(kRunsForTrials * samples / kSamplesPerTrial, kFewestTrials, kMostTrials));
  std::vector<double> losses(weights.size());
  for (const Indices& trial : plan) {
    std::vector<const Weight*> together;
    double elements = 0;
    for (const size_t index : trial) {
      together.push_back(&probes[index]);
      elements += static_cast<double>(probes[index].tensor.element_count());
    }
    MILL_ASSIGN_OR_RETURN(const auto variant, trials.Make(together, Trials::Later::kNone));
    MILL_ASSIGN_OR_RETURN(const double loss, reference->Loss(*variant));
    Log(LogLevel::kInfo, absl::StrFormat("--max-size: a loss of %.3g from %d weights, the first %s",
                                         loss, trial.size(), together[0]->label));
    for (const size_t index : trial)
      losses[index] = loss * static_cast<double>(probes[index].tensor.element_count()) / elements;
  }
  return losses;
}

}  // namespace onnxmill::internal
