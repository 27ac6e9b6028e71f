// Gives the logits of each row's last real token alone, as [B, 1, vocabulary]. That token is picked
// as early as the nodes treat each token by itself, which is right after the last attention. So the
// last layer's feed-forward part is spared a prompt's other tokens too.

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/generation/passes.h"
#include "passes/generation/positions.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

bool HasTokens(const Facts& facts, const Facts& like) {
  return facts.rank() == 3 && facts.dim(0) == like.dim(0) && facts.dim(1) == like.dim(1);
}

// Whether each token of the results follows from the same token of the operands that have tokens.
bool IsPerToken(const Node& node, ShapeAnalysis& shapes) {
  const Facts& result = shapes.Of(node.output());
  if (result.rank() != 3 || result.dim(1).constant()) return false;
  const auto has_tokens = [&](const Value* it) { return HasTokens(shapes.Of(it), result); };
  const auto others_are = [&](auto fits) {
    return std::ranges::all_of(node.inputs(), [&](const Value* it) {
      return !it || has_tokens(it) || fits(shapes.Of(it));
    });
  };
  const auto is_vector = [](const Facts& it) {
    return it.shape && (it.rank() == 0 || Product(*it.shape, 0, it.rank() - 1) == 1);
  };
  const auto is_last = [](int64_t axis) { return NormalizeAxis(axis, 3) == 2; };
  const Operator& row = OperatorOf(node);
  if (HasTrait(node, trait::kUnary | trait::kBroadcasts) ||
      (!node.is_standard() && row.category == Category::kLight))
    return others_are(is_vector);
  if (row.inputs.gain != 0) return is_last(node.Int("axis", -1)) && others_are(is_vector);
  if (node.IsAnyOf({"Concat", "Split"}))
    return is_last(node.Int("axis", 0)) && others_are(is_vector);
  const bool is_product = node.Is("MatMul") || HasTrait(node, trait::kQuantizedProduct);
  return is_product && has_tokens(node.input(0)) && !has_tokens(node.input(1)) &&
         (!node.is_standard() || shapes.Of(node.input(1)).rank() == 2) &&
         others_are([](const Facts& it) { return it.dims().has_value(); });
}

// The nodes that lead to the logits and nowhere else, last first.
std::vector<Node*> FindTail(const Value& logits, ShapeAnalysis& shapes) {
  std::vector<Node*> tail;
  absl::flat_hash_set<const Node*> members;
  const auto stays_inside = [&](const Value* value) {
    return std::ranges::all_of(value->uses(), [&](const Use& use) {
      return members.contains(use.node) || (use.node->is_exit() && value == &logits);
    });
  };
  const std::vector<Node*> nodes = logits.graph().nodes();
  for (Node* node : std::views::reverse(nodes)) {
    if (!std::ranges::all_of(node->outputs(), stays_inside) || !IsPerToken(*node, shapes)) continue;
    tail.push_back(node);
    members.insert(node);
  }
  return tail;
}

}  // namespace

absl::StatusOr<int64_t> KeepLastLogits(Model& model, PassContext& context) {
  if (!ContextLengthOf(model)) return 0;
  MILL_ASSIGN_OR_RETURN(const Decoder decoder, FindDecoder(model));
  Graph& graph = model.graph();
  ShapeAnalysis& shapes = context.usual_shapes.For(graph);
  Value* logits = decoder.logits;
  const Facts all = shapes.Of(logits);
  if (!decoder.mask || (all.rank() == 3 && all.dim(1) == 1)) return 0;
  const std::vector<Node*> tail = FindTail(*logits, shapes);
  const absl::flat_hash_set<const Node*> members(tail.begin(), tail.end());

  std::vector<Use> entries;
  for (Node* node : tail) {
    for (int i = 0; i < node->input_count(); ++i) {
      const Value* operand = node->input(i);
      if (operand && !members.contains(operand->producer()) &&
          HasTokens(shapes.Of(operand), shapes.Of(node->output())))
        entries.push_back({node, i});
    }
  }
  GraphBuilder builder(graph, nullptr, "/last_token/");
  Value* index = builder.Add({"Unsqueeze"}, {AddLastPlaces(decoder, builder), builder.Ints({1})});
  absl::flat_hash_map<const Value*, Value*> picked;
  const auto pick = [&](Value* value) {
    Value*& last = picked[value];
    if (!last) last = builder.Add({"GatherND", {{"batch_dims", 1}}}, {value, index});
    return last;
  };
  for (const auto& [node, i] : entries) node->SetInput(i, pick(node->input(i)));
  // Whoever compares the two models by name must not take these for what they were.
  for (const Node* node : tail) {
    for (Value* output : node->outputs()) {
      output->clear_declaration();
      if (output != logits) output->set_name(model.FreshName(output->name() + "_last"));
    }
  }

  const int place =
      static_cast<int>(std::ranges::find(graph.outputs(), logits) - graph.outputs().begin());
  if (!members.contains(logits->producer())) {
    const std::string name = logits->name();
    logits->set_name(model.FreshName(name + "_all"));
    pick(logits)->set_name(name);
    graph.exit().SetInput(place, pick(logits));
  }
  auto& declared = graph.output_declaration(place).type.shape;
  if (!declared || declared->size() != 3) declared.emplace(3);
  (*declared)[1] = {.size = 1};
  context.notes.push_back({Note::Audience::kSummary, "generation", "",
                           "it gives the logits of each row's last token alone"});
  MILL_RETURN_IF_ERROR(SortNodes(graph));
  return std::ssize(picked);
}

}  // namespace onnxmill::internal
