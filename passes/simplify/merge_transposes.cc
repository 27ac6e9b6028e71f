// Composes successive Transposes, cancels those on both sides of elementwise nodes, and treats one
// that moves only axes of size 1 as the reshaping that it is.

#include <algorithm>

#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

// The one permutation that does `first` and then `second`, if they fit.
std::optional<Dims> Compose(const std::optional<Dims>& first, const Dims& second) {
  if (!first || first->size() != second.size()) return std::nullopt;
  Dims composed;
  for (const int64_t axis : second) composed.push_back((*first)[axis]);
  return composed;
}

Rewrite MatchPair(const Node& node, MatchContext& context) {
  const auto permutation = PermutationOf(node, context.shapes);
  if (!permutation) return Decline("its permutation is not known");
  if (std::ranges::is_sorted(*permutation)) return ReplaceWith(node, node.input(0));
  const Node* inner = Producer(node.input(0), "Transpose");
  const auto both =
      inner ? Compose(PermutationOf(*inner, context.shapes), *permutation) : std::nullopt;
  if (!both) return Decline("it follows no Transpose");
  return ReplaceWith(node, {"Transpose", {{"perm", *both}}}, {inner->input(0)});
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

// Builds the transpose of a value without a Transpose node, out of the elementwise nodes that serve
// it alone, the Transposes that this one undoes, and constants.
class Canceller {
 public:
  Canceller(const Dims& permutation, MatchContext& context)
      : permutation_(permutation), context_(context) {}

  std::optional<Ref> TransposeOf(Value* value) {
    const Facts& facts = context_.facts(value);
    if (facts.rank() == 0 ||
        (value->constant() && value->constant()->element_count() == 1 && facts.rank() <= rank()))
      return value;
    if (value->constant()) return TransposeOfConstant(*value);
    const Node* node = value->producer();
    if (!node) return std::nullopt;
    if (node->Is("Transpose")) {
      const auto both = Compose(PermutationOf(*node, context_.shapes), permutation_);
      if (!both || !std::ranges::is_sorted(*both)) return std::nullopt;
      cancelled = true;
      return node->input(0);
    }
    if (!value->sole_user() || --nodes_left_ < 0 ||
        !(HasTrait(*node, trait::kUnary) || IsBroadcastingElementwise(*node)))
      return std::nullopt;
    std::vector<Ref> operands;
    for (Value* input : node->inputs()) {
      const auto operand = TransposeOf(input);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    return patch.Add(node->operation(), std::move(operands));
  }

  Patch patch;
  bool cancelled = false;

 private:
  int rank() const { return static_cast<int>(permutation_.size()); }

  std::optional<Ref> TransposeOfConstant(const Value& value) {
    const Tensor& tensor = *value.constant();
    if (!MayChangeConstant(value) || tensor.rank() > rank() || BitWidth(tensor.type()) < 8)
      return std::nullopt;
    Dims padded(rank() - tensor.rank(), 1);
    padded.insert(padded.end(), tensor.dims().begin(), tensor.dims().end());
    return patch.Constant(Transposed(tensor.Reshaped(padded), permutation_), value.name());
  }

  const Dims& permutation_;
  MatchContext& context_;
  int nodes_left_ = 12;
};

Rewrite MatchAroundElementwise(const Node& node, MatchContext& context) {
  const auto permutation = PermutationOf(node, context.shapes);
  if (!permutation) return Decline("its permutation is not known");
  Canceller canceller(*permutation, context);
  const auto result = canceller.TransposeOf(node.input(0));
  if (!result || !canceller.cancelled) return Decline("it does not undo the Transposes before it");
  canceller.patch.Replace(node.output(), *result);
  return std::move(canceller.patch);
}

}  // namespace

Pass MergeTransposesPass() {
  return PatternPass("merge-transposes", "Compose and cancel Transposes",
                     {{{"Transpose"}, MatchPair},
                      {{"Transpose"}, MatchUnitAxes},
                      {{"Transpose"}, MatchAroundElementwise}});
}

}  // namespace onnxmill::internal
