#include "check/verification/reach.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "check/running/probe.h"
#include "check/running/runnable.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

// A value that is added to the model, and is above 0 in a run that reaches some place.
struct Marker {
  std::string value;
  std::string branch;                // Described, if the place is one.
  std::vector<std::string> weights;  // Those that the place reads.
  bool is_reached = false;
};

std::vector<std::string> WeightsOf(const Node& node) {
  std::vector<std::string> names;
  for (const Value* input : node.inputs()) {
    if (input && input->constant() && input->constant()->rank() >= 2)
      names.push_back(input->name());
  }
  return names;
}

Marker MarkBranch(const Node& owner, const char* attribute) {
  Graph& branch = *owner.Subgraph(attribute);
  Marker marker{.branch = absl::StrCat("the ", attribute, " of ", Describe(owner))};
  for (const Node* node : branch.nodes())
    std::ranges::move(WeightsOf(*node), std::back_inserter(marker.weights));
  const Operation one{"Constant", {{"value", MakeScalar(DataType::kFloat, 1)}}};
  marker.value = GraphBuilder(branch).AddNamed("reached", one, {})->name();
  return marker;
}

std::vector<Marker> AddMarkers(Model& model) {
  std::vector<Marker> markers;
  absl::flat_hash_set<const Value*> filtered;  // Their sizes may depend on the data.
  for (Node* node : AllNodes(model.graph())) {
    if (node->Is("If") && node->Subgraph("then_branch") && node->Subgraph("else_branch")) {
      markers.push_back(MarkBranch(*node, "then_branch"));
      markers.push_back(MarkBranch(*node, "else_branch"));
    }
    const auto is_filtered = [&](const Value* input) { return filtered.contains(input); };
    if (HasTrait(*node, trait::kProduct) && is_filtered(node->input(0)) &&
        !WeightsOf(*node).empty()) {
      Value* size = GraphBuilder(node->graph()).AddNamed("reached", {"Size"}, {node->input(0)});
      markers.push_back({.value = size->name(), .weights = WeightsOf(*node)});
    }
    if (HasTrait(*node, trait::kFilters) || std::ranges::any_of(node->inputs(), is_filtered)) {
      for (const Value* output : node->outputs()) filtered.insert(output);
    }
  }
  return markers;
}

// Drops those that a probe can't see.
absl::Status RunMarkers(const Model& model, const std::vector<Sample>& samples, bool for_gpu,
                        OnnxRuntime& runtime, std::vector<Marker>& markers) {
  std::vector<std::string> names(markers.size());
  std::ranges::transform(markers, names.begin(), &Marker::value);
  const Probe probe = MakeProbe(model, names);
  std::vector<Marker> seen(probe.indices.size());
  std::ranges::transform(probe.indices, seen.begin(), [&](size_t i) { return markers[i]; });
  markers = std::move(seen);
  if (markers.empty()) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const Runnable runnable, OpenRunnable(*probe.model, for_gpu, runtime));
  for (const Sample& sample : samples) {
    if (std::ranges::all_of(markers, &Marker::is_reached)) break;
    MILL_ASSIGN_OR_RETURN(const auto feeds, FeedsFor(*runnable.model, sample));
    MILL_ASSIGN_OR_RETURN(const Outputs outputs, runnable.session->RunAny(feeds));
    for (size_t i = 0; i < markers.size(); ++i)
      markers[i].is_reached |= ToScalar(outputs[i][0]).value_or(0) > 0;
  }
  return absl::OkStatus();
}

// "a", or "a, nor 2 more of the branches".
std::string FirstAndRest(const std::vector<std::string>& items, std::string_view kind) {
  if (items.size() == 1) return items[0];
  return absl::StrCat(items[0], ", nor ", items.size() - 1, " more of the ", kind);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> DescribeUnreached(const Model& model,
                                                           const std::vector<Sample>& samples,
                                                           bool for_gpu, OnnxRuntime& runtime) {
  std::vector<std::string> notes;
  const auto may_divert = [](const Node* it) {
    return it->Is("If") || HasTrait(*it, trait::kFilters);
  };
  if (std::ranges::none_of(AllNodes(model.graph()), may_divert)) return notes;
  const std::unique_ptr<Model> marked = Clone(model);
  std::vector<Marker> markers = AddMarkers(*marked);
  if (markers.empty()) return notes;
  const absl::Status status = RunMarkers(*marked, samples, for_gpu, runtime, markers);
  if (absl::IsFailedPrecondition(status)) return notes;
  MILL_RETURN_IF_ERROR(status);

  // A weight went unchecked if each of its uses lies at a place that was missed.
  absl::flat_hash_map<std::string, size_t> missed_uses;
  std::vector<std::string> branches, weights;
  for (const Marker& marker : markers) {
    if (marker.is_reached) continue;
    if (!marker.branch.empty()) branches.push_back(marker.branch);
    for (const std::string& weight : marker.weights) ++missed_uses[weight];
  }
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (const Value* value : graph->initializers()) {
      if (!value->uses().empty() && missed_uses[value->name()] >= value->uses().size())
        weights.push_back(absl::StrCat("weight '", value->name(), "'"));
    }
  }
  if (!branches.empty()) notes.push_back("no sample took " + FirstAndRest(branches, "branches"));
  if (!weights.empty()) notes.push_back("no sample reached " + FirstAndRest(weights, "weights"));
  return notes;
}

}  // namespace onnxmill::internal
