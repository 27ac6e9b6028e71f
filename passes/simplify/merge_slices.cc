// Makes one Slice of two, and one Split of the Slices that divide an axis among them.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// One axis of a Slice, as the node writes it.
struct Bounds {
  int64_t axis;
  int64_t start;
  int64_t end;
  int64_t step;
};

std::optional<std::vector<Bounds>> ConstantBounds(const Node& slice, ShapeAnalysis& shapes) {
  const auto axes = SlicedAxes(slice, shapes);
  const auto starts = IntsArgument(slice, "starts", 1, shapes);
  const auto ends = IntsArgument(slice, "ends", 2, shapes);
  if (!axes || !starts || !ends || starts->size() != axes->size() || ends->size() != axes->size())
    return std::nullopt;
  std::vector<Bounds> bounds;
  for (size_t i = 0; i < axes->size(); ++i)
    bounds.push_back({(*axes)[i].axis, (*starts)[i], (*ends)[i], (*axes)[i].step});
  return bounds;
}

// Bounds that count from the front compose at any size.
bool Narrow(Bounds& first, const Bounds& second) {
  if (first.step != 1 || second.step != 1 ||
      std::min({first.start, first.end, second.start, second.end}) < 0)
    return false;
  const auto shifted = [&](int64_t bound) {
    return bound > INT64_MAX - first.start ? INT64_MAX : first.start + bound;
  };
  first.end = std::min(first.end, shifted(second.end));
  first.start = shifted(second.start);
  return true;
}

Rewrite MatchSlicePair(const Node& node, MatchContext& context) {
  const Node* inner = Producer(node.input(0), "Slice");
  auto merged = inner ? ConstantBounds(*inner, context.shapes) : std::nullopt;
  const auto outer = merged ? ConstantBounds(node, context.shapes) : std::nullopt;
  if (!outer) return Decline("it is not the second of two constant Slices");
  if (!node.input(0)->sole_user()) return Decline("the first Slice has another user", inner);
  for (const Bounds& bounds : *outer) {
    const auto same = std::ranges::find(*merged, bounds.axis, &Bounds::axis);
    if (same == merged->end()) {
      merged->push_back(bounds);
    } else if (!Narrow(*same, bounds)) {
      return Decline("both cut one axis, with steps or from its end");
    }
  }
  const auto column = [&](int64_t Bounds::* field) {
    Dims values;
    for (const Bounds& bounds : *merged) values.push_back(bounds.*field);
    return values;
  };
  Patch patch;
  patch.Replace(node.output(),
                AddSlice(patch, context.opset, inner->input(0), column(&Bounds::start),
                         column(&Bounds::end), column(&Bounds::axis), column(&Bounds::step)));
  return patch;
}

struct Part {
  const Node* node;
  int64_t axis;
  int64_t start;
  int64_t size;
};

std::optional<Part> AsPart(const Node& node, ShapeAnalysis& shapes) {
  const auto axes = node.Is("Slice") ? SlicedAxes(node, shapes) : std::nullopt;
  if (!axes || axes->size() != 1) return std::nullopt;
  const SlicedAxis& it = axes->front();
  if (it.step != 1 || !it.size || !it.start->constant() || it.size->constant() <= 0)
    return std::nullopt;
  return Part{&node, it.axis, *it.start->constant(), *it.size->constant()};
}

Rewrite MatchSiblings(const Node& node, MatchContext& context) {
  Value* whole = node.input(0);
  const auto first = AsPart(node, context.shapes);
  if (!first || first->start != 0 || std::ssize(whole->uses()) > kMaxMergedOperands)
    return Decline("it is not the first part of an axis");
  std::vector<Part> parts;
  for (const Use& use : whole->uses()) {
    const auto part = use.index == 0 && &use.node->graph() == &node.graph()
                          ? AsPart(*use.node, context.shapes)
                          : std::nullopt;
    if (part && part->axis == first->axis) parts.push_back(*part);
  }
  std::ranges::stable_sort(parts, {}, &Part::start);
  Dims sizes;
  int64_t covered = 0;
  for (const Part& part : parts) {
    if (part.start != covered) return Decline("the parts overlap or leave a gap");
    covered += sizes.emplace_back(part.size);
  }
  if (parts.size() < 2 || context.facts(whole).dim(first->axis) != covered)
    return Decline("the parts do not fill the axis");
  Patch patch;
  const std::vector<Ref> outputs = AddSplit(patch, context.opset, whole, first->axis, sizes);
  for (size_t i = 0; i < parts.size(); ++i) patch.Replace(parts[i].node->output(), outputs[i]);
  return patch;
}

}  // namespace

Pass MergeSlicesPass() {
  return PatternPass("merge-slices", "Merge successive Slices, and siblings into a Split",
                     {{{"Slice"}, MatchSlicePair}, {{"Slice"}, MatchSiblings}});
}

}  // namespace onnxmill::internal
