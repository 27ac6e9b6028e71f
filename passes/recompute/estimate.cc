#include "passes/recompute/estimate.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "passes/recompute/copies.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/costs.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kTypicalBatch = 8;
constexpr int64_t kTypicalSize = 256;

// `visit` is also given what --dim calls the axis: its name, or else "INPUT[AXIS]".
template <typename Visit>
void ForEachDynamicAxis(const Graph& graph, const StepInterface& interface, Visit visit) {
  for (const Value* input : graph.inputs() | std::views::take(interface.batch_inputs)) {
    if (!input->declaration() || !input->declaration()->type.shape) continue;
    const std::vector<DeclaredDim>& shape = *input->declaration()->type.shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis].size) continue;
      const std::string& name = shape[axis].name;
      visit(*input, axis, name.empty() ? absl::StrCat(input->name(), "[", axis, "]") : name);
    }
  }
}

// The target has the prediction's shape, whose dimensions may have no names of their own.
bool IsTarget(const Value& input, const StepInterface& interface) {
  return &input == input.graph().inputs()[interface.batch_inputs - 1];
}

// The loss compares the target's sizes with the prediction's, and so tells what they are.
void AssumeTargetFits(const Graph& graph, const Value& target, ShapeAnalysis& shapes) {
  const Shape own = shapes.Of(&target).shape.value_or(Shape());
  for (const Node* node : graph.nodes()) {
    if (!node->Is("Equal")) continue;
    const auto given = shapes.Of(node->input(0)).elements,
               wanted = shapes.Of(node->input(1)).elements;
    if (!given || !wanted || wanted->size() != own.size() + 1 || given->size() != wanted->size() ||
        !std::equal(own.begin(), own.end(), given->begin()))
      continue;
    for (int axis = 0; axis < std::ssize(own); ++axis)
      shapes.AssumeSize(target, axis, (*wanted)[axis]);
  }
}

}  // namespace

std::vector<std::string> FindUnsized(const Graph& graph, const StepInterface& interface) {
  std::vector<std::string> names;
  ForEachDynamicAxis(graph, interface, [&](const Value& input, int, const std::string& label) {
    if (!IsTarget(input, interface) && !interface.sizes.contains(label) &&
        std::ranges::count(names, label) == 0)
      names.push_back(label);
  });
  return names;
}

void AssumeSizes(const Graph& graph, const StepInterface& interface, ShapeAnalysis& shapes) {
  ForEachDynamicAxis(graph, interface, [&](const Value& input, int axis, const std::string& label) {
    const auto size = interface.sizes.find(label);
    if (size != interface.sizes.end()) {
      shapes.AssumeSize(input, axis, size->second);
    } else if (!IsTarget(input, interface)) {
      shapes.AssumeSize(input, axis, axis == 0 ? kTypicalBatch : kTypicalSize);
    }
  });
  AssumeAllLabelsCount(graph, interface, shapes);
}

void AssumeAllLabelsCount(const Graph& graph, const StepInterface& interface,
                          ShapeAnalysis& shapes) {
  AssumeTargetFits(graph, *graph.inputs()[interface.batch_inputs - 1], shapes);
  for (const Node* node : graph.nodes()) {
    if (node->Is("NonZero") && shapes.Of(node->input(0)).rank() == 1 &&
        shapes.Of(node->output()).rank() == 2)
      shapes.AssumeSize(*node->output(), 1, Dim(shapes.Of(node->input(0)).dim(0)));
  }
}

Dim KeptBytes(const Step& step, const NodeSet& plan, ShapeAnalysis& shapes) {
  absl::flat_hash_set<const Value*> needed;
  Dim bytes = 0;
  for (const Node* node : std::views::reverse(step.forward())) {
    for (const Value* output : node->outputs()) {
      if (!step.IsStashed(output) && !needed.contains(output)) continue;
      // A reshaped value shares the memory of its input.
      if (plan.contains(node) || HasTrait(*node, trait::kReshapes)) {
        for (const Value* input : node->inputs()) {
          if (step.IsActivation(input)) needed.insert(input);
        }
      } else {
        bytes = bytes + ByteCount(shapes.Of(output)).value_or(0);
      }
    }
  }
  return bytes;
}

Estimate EstimateStep(const Step& step, const NodeSet& plan, const StepInterface& interface) {
  const std::unique_ptr<Model> model = Clone(step.graph().model());
  Graph& graph = model->graph();
  const std::vector<Node*> originals = step.graph().nodes();
  const std::vector<Node*> nodes = graph.nodes();
  NodeSet same_plan;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (plan.contains(originals[i])) same_plan.insert(nodes[i]);
  }
  ShapeAnalysis sized;
  AssumeSizes(graph, interface, sized);
  // A gate hides the sizes behind it, so they are found first.
  for (const Value* value : DefinedValues(graph)) sized.Of(value);
  for (const auto& [copy, original] :
       AddCopies(Step(graph, interface, sized), same_plan, sized).values)
    sized.Inherit(*copy, *original);
  // The gradients of the weights are no activations, even where they are outputs.
  const std::vector<Value*> outputs = graph.outputs();
  graph.ClearOutputs();
  for (Value* result : outputs | std::views::take(interface.results)) graph.AddOutput(result, {});
  Estimate estimate{PeakActivationBytes(graph, sized)};
  for (const Node* node : graph.nodes())
    estimate.operations += static_cast<double>(OperationCount(*node, sized).constant().value_or(0));
  return estimate;
}

}  // namespace onnxmill::internal
