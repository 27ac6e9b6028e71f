#include "targets/openvino/branches.h"

#include <algorithm>

#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal::openvino {
namespace {

constexpr int kMostMovedNodes = 8;

bool RanksDiffer(const Node& choice, ShapeAnalysis& shapes) {
  const auto rank = [&](int branch) {
    return shapes.Of(choice.subgraphs()[branch]->outputs()[0]).rank();
  };
  return rank(0) >= 0 && rank(1) >= 0 && rank(0) != rank(1);
}

// The If takes the place of its only user, so that the user's other operands come before it.
void Absorb(Node& user, Node& choice, ShapeAnalysis& shapes) {
  for (const auto& branch : choice.subgraphs()) {
    std::vector<Value*> inputs = user.inputs();
    std::ranges::replace(inputs, choice.output(), branch->outputs()[0]);
    branch->exit().SetInput(0, GraphBuilder(*branch).Add(user.operation(), inputs));
    branch->output_declaration(0) = {Type::OfTensor(shapes.Of(user.output()).type)};
  }
  shapes.Forget(*choice.output());
  choice.output()->clear_declaration();
  choice.graph().MoveNode(&choice, &user);
  ReplaceValue(user.output(), choice.output());
  EraseIfUnused(user.output());
}

int64_t Run(Model& model, ShapeAnalysis& shapes) {
  int64_t moved = 0;
  for (Node* choice : AllNodes(model.graph())) {
    if (choice->erased() || !choice->Is("If") || choice->output_count() != 1) continue;
    for (int i = 0; i < kMostMovedNodes && RanksDiffer(*choice, shapes); ++i, ++moved) {
      Node* user = choice->output()->sole_user();
      if (!user || &user->graph() != &choice->graph() || !user->subgraphs().empty() ||
          user->output_count() != 1 || shapes.Of(user->output()).type == DataType::kUndefined)
        break;
      Absorb(*user, *choice, shapes);
    }
  }
  return moved;
}

}  // namespace

Pass EqualizeBranchRanksPass() {
  return {"equalize-branch-ranks", "Move nodes into an If until its branches give the same rank",
          [](Model& model, PassContext& context) { return Run(model, context.shapes); }};
}

}  // namespace onnxmill::internal::openvino
