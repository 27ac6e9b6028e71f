// Replaces an If whose condition is proven by the nodes of the branch that it takes.

#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {
namespace {

Graph* TakenBranch(const Node& node, ShapeAnalysis& shapes) {
  const auto condition = node.Is("If") ? shapes.IntsOf(node.input(0)) : std::nullopt;
  if (!condition || condition->size() != 1) return nullptr;
  Graph* branch = node.Subgraph(condition->front() != 0 ? "then_branch" : "else_branch");
  if (!branch || !branch->inputs().empty() || std::ssize(branch->outputs()) != node.output_count())
    return nullptr;
  if (OutputsContainer(node, shapes) && node.graph().model().opset() < since::kIdentityOfSequences)
    return nullptr;
  // An If may wrap a branch's plain result in an optional.
  for (const Value* output : node.outputs()) {
    const auto& container = shapes.Of(output).container;
    if (container && container->kind == Type::Kind::kOptional) return nullptr;
  }
  return branch;
}

void Inline(Node& node, Graph& branch) {
  Graph& graph = node.graph();
  const std::vector<Value*> results = branch.outputs();
  branch.ClearOutputs();
  for (Value* initializer : branch.initializers()) graph.MoveInitializer(initializer);
  for (Node* inner : branch.nodes()) graph.MoveNode(inner, &node);
  for (Value* output : node.outputs()) ReplaceValue(output, results[output->output_index()]);
  graph.EraseNode(&node);
}

absl::StatusOr<int64_t> InlineBranches(Model& model, PassContext& context) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (Graph* branch = TakenBranch(*node, context.shapes)) {
      Inline(*node, *branch);
      ++changes;
    }
  }
  return changes;
}

}  // namespace

Pass InlineBranchesPass() {
  return {"inline-branches", "Replace an If whose condition is known by its branch", InlineBranches,
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
