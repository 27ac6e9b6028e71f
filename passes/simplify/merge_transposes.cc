// Composes successive Transposes, cancels those around a region (cancel_transposes.h), and treats
// one that moves only axes of size 1 as the reshaping that it is.

#include <algorithm>
#include <functional>

#include "passes/simplify/cancel_transposes.h"
#include "passes/simplify/layouts.h"
#include "passes/simplify/passes.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/axes.h"

namespace onnxmill::internal {
namespace {

Rewrite MatchTransposePair(const Node& node, MatchContext& context) {
  const auto permutation = PermutationOf(node, context.shapes);
  if (!permutation) return Decline("its permutation is not known");
  if (std::ranges::is_sorted(*permutation)) return ReplaceWith(node, node.input(0));
  const Node* inner = Producer(node.input(0), "Transpose");
  const auto first = inner ? PermutationOf(*inner, context.shapes) : std::nullopt;
  if (!first || first->size() != permutation->size()) return Decline("it follows no Transpose");
  return ReplaceWith(node, {"Transpose", {{"perm", Permuted(*first, *permutation)}}},
                     {inner->input(0)});
}

// Worth it only beside a reshaping node, with which it then merges.
Rewrite MatchUnitAxes(const Node& node, MatchContext& context) {
  const Facts& input = context.facts(node.input(0));
  auto moved = PermutationOf(node, context.shapes);
  if (!moved || !input.shape) return Decline("its input's shape is not known");
  std::erase_if(*moved, [&](int64_t axis) { return input.dim(axis) == 1; });
  if (!std::ranges::is_sorted(*moved)) return Decline("it moves elements");
  const Facts& output = context.facts(node.output());
  const Node* before = node.input(0)->producer();
  const Node* after = node.output()->sole_user();
  const bool has_neighbour = (before && IsReshaping(*before)) || (after && IsReshaping(*after));
  Patch patch;
  const auto result = output.shape && (has_neighbour || SameShape(input, output))
                          ? AddReshape(patch, context.opset, node.input(0), input, *output.shape)
                          : std::nullopt;
  if (!result) return Decline("a Reshape would be no simpler");
  patch.Replace(node.output(), *result);
  return patch;
}

}  // namespace

Pass MergeTransposesPass() {
  return {"merge-transposes",
          "Compose Transposes, and move them through other nodes until they cancel",
          [](Model& model, PassContext& pass) {
            TransposeCanceller canceller;
            const auto cancel = std::bind_front(&TransposeCanceller::Match, &canceller);
            return RunPatterns({{{"Transpose"}, MatchTransposePair},
                                {{"Transpose"}, MatchUnitAxes},
                                {{"Transpose"}, cancel}},
                               model, pass);
          },
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
