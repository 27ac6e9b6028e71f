#include "passes/recompute/estimate.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "passes/recompute/copies.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/costs.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kTypicalBatch = 8;
constexpr int64_t kTypicalSize = 256;

template <typename Visit>
void ForEachDynamicAxis(const Graph& graph, const StepInterface& interface, Visit visit) {
  for (const Value* input : graph.inputs() | std::views::take(interface.batch_inputs)) {
    if (!input->declaration() || !input->declaration()->type.shape) continue;
    const std::vector<DeclaredDim>& shape = *input->declaration()->type.shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (!shape[axis].size) visit(*input, axis, shape[axis].name);
    }
  }
}

// The target has the prediction's shape, whose dimensions may have no names of their own.
bool IsTarget(const Value& input, const StepInterface& interface) {
  return &input == input.graph().inputs()[interface.batch_inputs - 1];
}

// Which labels are ignored is not known, so the NonZero that lists the others lists all.
void CountAllLabels(Graph& graph, ShapeAnalysis& sized) {
  for (Node* node : graph.nodes()) {
    if (!node->Is("NonZero") || sized.Of(node->input(0)).rank() != 1 ||
        sized.Of(node->output()).dims())
      continue;
    GraphBuilder builder(graph, node);
    Value* numbers = builder.Add({"Cast", {{"to", DataType::kInt64}}}, {node->input(0)});
    node->operation() = {"Unsqueeze"};
    node->SetInputs({numbers, builder.Ints({0})});
    return;
  }
}

}  // namespace

std::vector<std::string> FindUnsized(const Graph& graph, const StepInterface& interface) {
  std::vector<std::string> names;
  ForEachDynamicAxis(graph, interface, [&](const Value& input, int axis, const std::string& name) {
    const std::string label = name.empty() ? absl::StrCat(input.name(), "[", axis, "]") : name;
    if (!IsTarget(input, interface) && !interface.sizes.contains(label) &&
        std::ranges::count(names, label) == 0)
      names.push_back(label);
  });
  return names;
}

void AssumeSizes(const Graph& graph, const StepInterface& interface, ShapeAnalysis& shapes) {
  ForEachDynamicAxis(graph, interface, [&](const Value& input, int axis, const std::string& name) {
    const auto size =
        interface.sizes.find(name.empty() ? absl::StrCat(input.name(), "[", axis, "]") : name);
    if (size != interface.sizes.end()) {
      shapes.AssumeSize(input, axis, size->second);
    } else if (!IsTarget(input, interface)) {
      shapes.AssumeSize(input, axis, axis == 0 ? kTypicalBatch : kTypicalSize);
    }
  });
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
  CountAllLabels(graph, sized);
  sized.Clear();
  AssumeSizes(graph, interface, sized);
  // A gate hides the sizes behind it, so they are found first.
  for (const Value* value : DefinedValues(graph)) sized.Of(value);
  for (const auto& [copy, original] :
       AddCopies(Step(graph, interface, sized), same_plan, sized).values)
    sized.Inherit(*copy, *original);
  Estimate estimate{PeakActivationBytes(graph, sized)};
  for (const Node* node : graph.nodes())
    estimate.operations += static_cast<double>(OperationCount(*node, sized).constant().value_or(0));
  return estimate;
}

}  // namespace onnxmill::internal
