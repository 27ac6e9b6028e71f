#include "passes/training/ignored_labels.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

Shape Leading(const Facts& facts) { return {facts.shape->begin(), facts.shape->end() - 1}; }

// The same for every token.
bool IsVector(const Facts& facts) {
  return facts.shape && (facts.rank() == 0 || Product(Leading(facts)) == 1);
}

bool HasWeight(const Node& node) { return node.IsAnyOf({"Gemm", "MatMul"}); }

}  // namespace

PerTokenTail::PerTokenTail(const std::vector<const Value*>& results, ShapeAnalysis& shapes)
    : shapes_(shapes), logits_(results[0]) {
  const Facts& logits = shapes.Of(logits_);
  if (logits.rank() < 2 || std::ranges::count(results, logits_) > 1) return;
  tokens_ = Product(Leading(logits));
  if (tokens_ == 1) return;
  // Only what a result needs counts: the model's other outputs go.
  absl::flat_hash_set<const Value*> whole(results.begin() + 1, results.end());
  absl::flat_hash_set<const Value*> wanted = {logits_};
  const std::vector<Node*> all = logits_->graph().nodes();
  for (const Node* node : std::views::reverse(all)) {
    const auto has_output_in = [&](const absl::flat_hash_set<const Value*>& values) {
      return std::ranges::any_of(node->outputs(),
                                 [&](const Value* it) { return values.contains(it); });
    };
    const bool is_member = !has_output_in(whole) && has_output_in(wanted) && IsPerToken(*node);
    if (is_member) nodes_.push_back(node);
    if (!is_member && !has_output_in(whole) && !has_output_in(wanted)) continue;
    for (const Value* input : Dependencies(*node)) {
      if (!HasTrait(*node, trait::kReadsShape)) (is_member ? wanted : whole).insert(input);
    }
  }
  std::ranges::reverse(nodes_);
  const absl::flat_hash_set<const Node*> members(nodes_.begin(), nodes_.end());
  for (const Node* node : nodes_) {
    for (Value* input : node->inputs()) {
      if (!first_input_ && HasTokens(input) && !members.contains(input->producer()) &&
          Leading(shapes.Of(input)) == Leading(logits))
        first_input_ = input;
    }
  }
  if (!first_input_ || !members.contains(logits_->producer()) ||
      std::ranges::none_of(nodes_, [](const Node* it) { return HasWeight(*it); }))
    nodes_.clear();
}

bool PerTokenTail::HasTokens(const Value* value) const {
  const Facts& facts = shapes_.Of(value);
  return facts.rank() >= 2 && Product(Leading(facts)) == tokens_;
}

bool PerTokenTail::IsPerToken(const Node& node) const {
  if (!node.is_standard() || !HasTokens(node.output())) return false;
  const auto is_used = [&](const Value* it) { return it != node.output() && !it->uses().empty(); };
  if (std::ranges::any_of(node.outputs(), is_used)) return false;
  const Facts& result = shapes_.Of(node.output());
  const auto is_like_result = [&](const Value* it) {
    return HasTokens(it) && Leading(shapes_.Of(it)) == Leading(result);
  };
  const auto others_fit = [&](int first) {
    return std::ranges::all_of(node.inputs() | std::views::drop(first), [&](const Value* it) {
      return !it || is_like_result(it) || IsVector(shapes_.Of(it));
    });
  };
  if (HasTrait(node, trait::kUnary | trait::kBroadcasts) || node.IsAnyOf({"Clip", "Dropout"}))
    return others_fit(0);
  if (HasTrait(node, trait::kReshapes)) return HasTokens(node.input(0));
  if (!is_like_result(node.input(0))) return false;
  if (HasWeight(node))
    return shapes_.Of(node.input(1)).rank() == 2 && node.Int("transA", 0) == 0 && others_fit(2);
  if (node.IsAnyOf({"LayerNormalization", "LogSoftmax", "Softmax"}))
    return NormalizeAxis(node.Int("axis", -1), result.rank()) == result.rank() - 1 && others_fit(1);
  return HasTrait(node, trait::kReduces) && node.Int("keepdims", 1) != 0 &&
         ReducedAxes(node, shapes_) == Dims{result.rank() - 1};
}

std::pair<Value*, Value*> PerTokenTail::RebuildForLabelled(Value* labels, MathBuilder& m) const {
  Value* flat = m.Flat(labels);
  Value* counts = m.Add({"Not"}, {m.Add({"Equal"}, {flat, m.Int(kIgnoredLabel)})});
  Value* labelled = m.Flat(m.Add({"NonZero"}, {counts}));
  // The first token, unless there is none.
  Value* spare = m.Mul(m.Add({"Slice"}, {flat, m.Ints({0}), m.Ints({1})}), m.Int(0));
  Value* rows = m.Concat({labelled, spare});
  labels = m.Concat({m.Add({"Gather"}, {flat, labelled}), m.Plus(spare, m.Int(kIgnoredLabel))});

  absl::flat_hash_map<const Value*, Value*> picked;
  const auto pick = [&](Value* value) {
    Value*& it = picked[value];
    if (it) return it;
    // Sizes of one name may still differ in a run, and then the smaller one broadcasts.
    if (value != first_input_ && Leading(shapes_.Of(value)) == Leading(shapes_.Of(first_input_)))
      value = m.Add({"Expand"}, {value, m.Concat({m.ShapeOf(first_input_, 0, -1), m.Ints({1})})});
    return it = m.Add({"Gather"}, {m.Add({"Flatten", {{"axis", -1}}}, {value}), rows});
  };
  for (const Node* node : nodes_) {
    if (HasTrait(*node, trait::kReshapes)) {
      Value* same = pick(node->input(0));
      picked[node->output()] = same;
      continue;
    }
    std::vector<Value*> inputs = node->inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i == 1 && HasWeight(*node)) continue;
      if (HasTokens(inputs[i])) {
        inputs[i] = pick(inputs[i]);
      } else if (shapes_.Of(inputs[i]).rank() > 2) {
        inputs[i] = m.Flat(inputs[i]);
      }
    }
    Operation operation = node->operation();
    for (Attribute& attribute : operation.attributes) {
      if (attribute.name == "axis") attribute.ints = {-1};
    }
    if (HasTrait(*node, trait::kReduces)) inputs = {inputs[0], m.Ints({-1})};
    picked[node->output()] = m.Add(std::move(operation), inputs);
  }
  return {picked.at(logits_), labels};
}

}  // namespace onnxmill::internal
