#include "passes/quantize/trials.h"

#include <algorithm>

#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/pass/manager.h"

namespace onnxmill::internal {
namespace {

std::vector<Value*> AllInitializers(const Model& model) {
  std::vector<Value*> values;
  for (const Graph* graph : AllGraphs(model.graph()))
    std::ranges::copy(graph->initializers(), std::back_inserter(values));
  return values;
}

}  // namespace

Trials::Trials(const Method& method, const Model& model, PassContext& context)
    : method_(method), model_(model), context_(context) {
  for (const Node* node : AllNodes(model.graph())) node_places_.emplace(node, node_places_.size());
}

absl::StatusOr<std::unique_ptr<Model>> Trials::Make(const std::vector<const Weight*>& weights,
                                                    Later later) const {
  std::unique_ptr<Model> clone = Clone(model_);
  const std::vector<Node*> nodes = AllNodes(clone->graph());
  absl::flat_hash_map<std::string_view, Value*> initializers;
  for (Value* value : AllInitializers(*clone)) initializers[value->name()] = value;
  std::vector<Weight> copies;
  std::vector<Weight*> chosen;
  copies.reserve(weights.size());
  for (const Weight* weight : weights) {
    Weight& copy = copies.emplace_back(*weight);
    copy.initializer = initializers.at(weight->name);
    for (WeightUse& use : copy.uses) use.node = nodes[node_places_.at(use.node)];
    chosen.push_back(&copy);
  }
  MILL_RETURN_IF_ERROR(method_.Apply(*clone, chosen));
  MILL_RETURN_IF_ERROR(SortNodes(clone->graph()));

  PassFamily family;
  for (const Pass* pass : context_.later_passes) {
    const bool converts = pass->float_type != DataType::kUndefined;
    if (later == Later::kNone || (later == Later::kConversions && !converts)) continue;
    family.passes.push_back(*pass);
    family.pipeline.push_back({{pass->name}});
  }
  PassContext context{context_.resources, context_.runtime, context_.calibration};
  MILL_RETURN_IF_ERROR(RunPipeline(family.pipeline, family.passes, *clone, context).status());
  return clone;
}

}  // namespace onnxmill::internal
