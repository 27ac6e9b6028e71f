// Makes one node of a run of Reshape, Flatten, Squeeze and Unsqueeze, and lets a reduction keep or
// drop its axes by itself. The result is right for empty tensors too, where a 0 in a Reshape's
// target copies a size and a -1 may be undefined.

#include <algorithm>

#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// Whether the Reshape gives the same shape when its input has the shape of `other`.
bool TargetSuits(const Node& reshape, const Facts& other, MatchContext& context) {
  if (reshape.Int("allowzero", 0) != 0) return true;
  const Facts& input = context.facts(reshape.input(0));
  const auto& entries = context.facts(reshape.input(1)).elements;
  for (int axis = 0; entries && axis < std::ssize(*entries); ++axis) {
    const Dim& entry = (*entries)[axis];
    if (NeverEqual(entry, 0)) continue;
    if (axis >= input.rank() || axis >= other.rank()) return false;
    if (input.dim(axis) == other.dim(axis)) continue;
    if (!ZeroImpliesZero(entry, input.dim(axis)) || !ZeroImpliesZero(entry, other.dim(axis)))
      return false;
  }
  return entries.has_value();
}

// Whether each entry of the Reshape's target is the resulting size itself, or -1.
bool TargetIsLiteral(const Node& reshape, MatchContext& context) {
  const Facts& input = context.facts(reshape.input(0));
  const auto& entries = context.facts(reshape.input(1)).elements;
  for (int axis = 0; entries && axis < std::ssize(*entries); ++axis) {
    const Dim& entry = (*entries)[axis];
    if (entry == -1 || entry.lowest() > 0) continue;
    if (entry == 0 || axis >= input.rank() || !ZeroImpliesZero(entry, input.dim(axis)))
      return false;
  }
  return entries.has_value();
}

Rewrite MatchRun(const Node& node, MatchContext& context) {
  const Node* inner = node.input(0)->producer();
  if (!inner || !IsReshaping(*inner)) return Decline("it follows no reshaping node");
  Value* source = inner->input(0);
  const Facts& from = context.facts(source);
  const auto& to = context.facts(node.output()).shape;
  Patch patch;
  if (const auto result = to ? AddReshape(patch, context.opset, source, from, *to) : std::nullopt) {
    patch.Replace(node.output(), *result);
    return patch;
  }
  if (!node.Is("Reshape")) return Decline("no constant argument gives the shape");
  if (TargetSuits(node, from, context))
    return ReplaceWith(node, node.operation(), {source, node.input(1)});
  if (context.opset < since::kReshapeAllowZero || !TargetIsLiteral(node, context))
    return Decline("its target may copy a size of the first result");
  return ReplaceWith(node, {"Reshape", {{"allowzero", 1}}}, {source, node.input(1)});
}

// Reshape(f(Reshape(x))) is f(x) where the second undoes the first.
Rewrite MatchAroundElementwise(const Node& node, MatchContext& context) {
  const Node* middle = node.input(0)->sole_user() ? node.input(0)->producer() : nullptr;
  const Node* inner =
      middle && HasTrait(*middle, trait::kUnary) ? middle->input(0)->producer() : nullptr;
  if (!inner || !IsReshaping(*inner) ||
      !SameShape(context.facts(inner->input(0)), context.facts(node.output()))) {
    return Decline("it does not undo a reshaping before an elementwise node");
  }
  return ReplaceWith(node, middle->operation(), {inner->input(0)});
}

Rewrite MatchAfterReduction(const Node& node, MatchContext& context) {
  const Node* reduce = node.input(0)->sole_user() ? node.input(0)->producer() : nullptr;
  if (!reduce || !HasTrait(*reduce, trait::kReduces)) return Decline("it follows no reduction");
  const bool keeps = reduce->Int("keepdims", 1) != 0;
  const auto axes = ReducedAxes(*reduce, context.shapes);
  if (keeps != node.Is("Squeeze") || !axes || axes != SqueezedAxes(node, context.shapes))
    return Decline("it has other axes");
  Operation operation = reduce->operation();
  operation.RemoveAttribute("keepdims");
  operation.attributes.emplace_back("keepdims", keeps ? 0 : 1);
  return ReplaceWith(node, std::move(operation), {reduce->input(0), reduce->input(1)});
}

// Taking the only row of an axis just drops that axis.
Rewrite MatchGatherOfUnitAxis(const Node& node, MatchContext& context) {
  const Facts& data = context.facts(node.input(0));
  const auto axis = NormalizeAxis(node.Int("axis", 0), data.rank());
  const auto index = ScalarOf(node.input(1));
  const Node* inner = node.input(0)->producer();
  const auto& to = context.facts(node.output()).shape;
  if (!axis || data.dim(*axis) != 1 || (index != 0 && index != -1) || !inner ||
      !IsReshaping(*inner) || !to) {
    return Decline("it does not take back an added axis");
  }
  Patch patch;
  const auto result =
      AddReshape(patch, context.opset, inner->input(0), context.facts(inner->input(0)), *to);
  if (!result) return Decline("no constant argument gives the shape");
  patch.Replace(node.output(), *result);
  return patch;
}

}  // namespace

Pass MergeReshapesPass() {
  const std::vector<std::string_view> reshaping = StandardOperatorsWith(trait::kReshapes);
  return PatternPass("merge-reshapes", "Merge runs of Reshape, Flatten, Squeeze and Unsqueeze",
                     {{reshaping, MatchRun},
                      {reshaping, MatchAroundElementwise},
                      {{"Squeeze", "Unsqueeze"}, MatchAfterReduction},
                      {{"Gather"}, MatchGatherOfUnitAxis}});
}

}  // namespace onnxmill::internal
