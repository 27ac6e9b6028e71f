#include "passes/recompute/step.h"

#include <algorithm>
#include <ranges>

#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {

Step::Step(Graph& graph, const StepInterface& interface, ShapeAnalysis& shapes) : graph_(graph) {
  const std::vector<Node*> nodes = graph.nodes();
  for (const Value* result : graph.outputs() | std::views::take(interface.results))
    is_forward_.insert(result->producer());
  for (const Node* node : std::views::reverse(nodes)) {
    if (!is_forward_.contains(node)) continue;
    for (const Value* input : Dependencies(*node)) is_forward_.insert(input->producer());
  }
  is_forward_.erase(nullptr);

  absl::flat_hash_set<const Value*> of_batch, of_parameters;
  for (size_t i = 0; i < graph.inputs().size(); ++i)
    (i < interface.batch_inputs ? of_batch : of_parameters).insert(graph.inputs()[i]);
  for (Node* node : nodes) {
    (IsForward(node) ? forward_ : backward_).push_back(node);
    const std::vector<Value*> inputs = Dependencies(*node);
    if (!IsForward(node)) {
      graph.MoveNode(node, nullptr);
      for (const Value* input : inputs) {
        if (IsActivation(input)) stashed_.insert(input);
      }
      continue;
    }
    if (HasTrait(*node, trait::kReadsShape)) continue;
    for (auto* set : {&of_batch, &of_parameters}) {
      if (std::ranges::none_of(inputs, [&](const Value* it) { return set->contains(it); }))
        continue;
      for (const Value* output : node->outputs()) set->insert(output);
    }
    // No gate can hold back a sequence, so what is made of one is kept.
    if (std::ranges::any_of(inputs,
                            [&](const Value* it) { return shapes.Of(it).container != nullptr; }))
      continue;
    for (const Value* output : node->outputs()) {
      if (of_batch.contains(output) && of_parameters.contains(output) &&
          IsFloat(shapes.Of(output).type))
        activations_.insert(output);
    }
  }
  for (const Node* node : graph.nodes()) places_.emplace(node, std::ssize(places_));
}

int64_t Step::PlaceOf(const Node* node) const {
  const auto found = places_.find(node);
  return found == places_.end() ? -1 : found->second;
}

// A Dropout is repeated with the mask that it drew.
bool Step::CanRecompute(const Node& node) const {
  return IsActivation(node.output()) &&
         (IsDeterministic(node) || (node.Is("Dropout") && node.output(1)));
}

}  // namespace onnxmill::internal
