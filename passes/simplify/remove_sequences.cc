// Removes sequences that only carry tensors from one node to the next, as exporters write `split`,
// `unbind` and lists.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kMaxParts = 1024;

std::optional<int64_t> PositionOf(const Node& reader, int64_t length, MatchContext& context) {
  const auto position =
      reader.Is("SequenceAt") ? context.shapes.IntsOf(reader.input(1)) : std::nullopt;
  return position && position->size() == 1 ? NormalizeAxis(position->front(), length)
                                           : std::nullopt;
}

Rewrite MatchElementOfList(const Node& node, MatchContext& context) {
  const Node* list = Producer(node.input(0), "SequenceConstruct");
  if (!list) return Decline("its sequence is not a plain list");
  if (node.Is("SequenceLength")) {
    Patch patch;
    patch.Replace(node.output(),
                  patch.Constant(MakeScalar(DataType::kInt64, list->input_count()), "length"));
    return patch;
  }
  const auto position = PositionOf(node, list->input_count(), context);
  return position ? ReplaceWith(node, list->input(*position))
                  : Decline("its position is not known");
}

Rewrite MatchAppend(const Node& node, MatchContext&) {
  const Node* list = node.input(0)->producer();
  if (node.input(2) || !list || !list->IsAnyOf({"SequenceConstruct", "SequenceEmpty"}) ||
      list->input_count() >= kMaxParts) {
    return Decline("it does not append to a plain list");
  }
  std::vector<Ref> elements(list->inputs().begin(), list->inputs().end());
  elements.emplace_back(node.input(1));
  return ReplaceWith(node, {"SequenceConstruct"}, std::move(elements));
}

Rewrite MatchConcatOfList(const Node& node, MatchContext&) {
  const Node* list = Producer(node.input(0), "SequenceConstruct");
  if (!list || node.Int("new_axis", 0) != 0) return Decline("it does not concatenate a plain list");
  return ReplaceWith(node, {"Concat", {{"axis", node.Int("axis", 0)}}},
                     {list->inputs().begin(), list->inputs().end()});
}

std::optional<Dims> PartSizes(const Node& node, const Dim& length, MatchContext& context) {
  auto given = node.input(1) ? context.shapes.IntsOf(node.input(1)) : Dims{1};
  if (!given || given->empty() || context.facts(node.input(1)).rank() == 1) return given;
  const int64_t chunk = given->front();
  if (!length.constant() || chunk <= 0 || *length.constant() / chunk > kMaxParts)
    return std::nullopt;
  Dims sizes(*length.constant() / chunk, chunk);
  if (*length.constant() % chunk != 0) sizes.push_back(*length.constant() % chunk);
  return sizes;
}

Rewrite MatchSplitToSequence(const Node& node, MatchContext& context) {
  const Facts& input = context.facts(node.input(0));
  const auto axis = NormalizeAxis(node.Int("axis", 0), input.rank());
  const auto sizes = axis ? PartSizes(node, input.dim(*axis), context) : std::nullopt;
  if (!sizes || sizes->empty()) return Decline("its parts are not known");
  const bool drops_axis = node.Int("keepdims", 1) == 0;
  if (drops_axis && node.input(1)) return Decline("runtimes differ on keepdims beside given sizes");

  Patch patch;
  const std::vector<Ref> parts = drops_axis
                                     ? std::vector<Ref>()
                                     : AddSplit(patch, context.opset, node.input(0), *axis, *sizes);
  for (const Use& use : node.output()->uses()) {
    const auto position = PositionOf(*use.node, std::ssize(*sizes), context);
    if (!position) return Decline("the sequence is used as a whole", use.node);
    const Tensor index = MakeIntTensor(DataType::kInt64, {}, {*position});
    patch.Replace(use.node->output(),
                  drops_axis ? patch.Add({"Gather", {{"axis", *axis}}},
                                         {node.input(0), patch.Constant(index, "index")})
                             : parts[*position]);
  }
  return patch;
}

}  // namespace

Pass RemoveSequencesPass() {
  return PatternPass("remove-sequences", "Replace sequences of known length by plain tensors",
                     {{{"SequenceAt", "SequenceLength"}, MatchElementOfList},
                      {{"SequenceInsert"}, MatchAppend},
                      {{"ConcatFromSequence"}, MatchConcatOfList},
                      {{"SplitToSequence"}, MatchSplitToSequence}});
}

}  // namespace onnxmill::internal
