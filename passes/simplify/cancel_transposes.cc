#include "passes/simplify/cancel_transposes.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/simplify/layouts.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/axes.h"

namespace onnxmill::internal {
namespace {

class Region {
 public:
  // The largest around `seed`, which the layout must suit.
  Region(const Node& seed, const Relayout& layout, MatchContext& context)
      : layout_(layout), context_(context), graph_(seed.graph()) {
    Consider(&seed);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (size_t next = 0; next < nodes_.size(); ++next) {
      const Node& node = *nodes_[next];
      for (int i = 0; i < node.input_count(); ++i) {
        if (layout.IsTensor(node, i)) Consider(node.input(i)->producer());
      }
      for (const Value* output : TransposedOutputs(node)) {
        for (const Use& use : output->uses()) {
          if (layout.IsTensor(*use.node, use.index)) Consider(use.node);
        }
      }
    }
  }

  const std::vector<const Node*>& nodes() const { return nodes_; }

  // Nothing unless it is a gain.
  std::optional<Patch> Transpose() && {
    for (const Node* node : InRunningOrder()) {
      std::vector<Ref> inputs(node->inputs().begin(), node->inputs().end());
      for (int i = 0; i < node->input_count(); ++i) {
        if (layout_.IsTensor(*node, i)) inputs[i] = Enter(node->input(i));
      }
      const std::vector<Ref> results = layout_.Rebuild(*node, std::move(inputs), patch_);
      if (!Relayout::TransposesResults(*node)) patch_.Replace(node->output(), results[0]);
      for (Value* output : TransposedOutputs(*node)) Leave(output, results[output->output_index()]);
    }
    const bool is_gain = removed_.count > added_.count &&
                         (added_.count == 0 || AlwaysAtMost(added_.elements, removed_.elements));
    return is_gain && !is_tangled_ ? std::optional(std::move(patch_)) : std::nullopt;
  }

 private:
  struct Tally {
    int64_t count = 0;
    Dim elements;
  };

  static std::vector<Value*> TransposedOutputs(const Node& node) {
    return Relayout::TransposesResults(node) ? node.outputs() : std::vector<Value*>();
  }

  void Consider(const Node* node) {
    if (node && &node->graph() == &graph_ && !members_.contains(node) && layout_.Suits(*node)) {
      members_.insert(node);
      nodes_.push_back(node);
    }
  }

  bool IsInside(const Use& use) const {
    return members_.contains(use.node) && layout_.IsTensor(*use.node, use.index);
  }

  std::vector<const Node*> InRunningOrder() const {
    absl::flat_hash_map<const Node*, int> waiting;
    std::vector<const Node*> order;
    for (const Node* node : nodes_) {
      for (int i = 0; i < node->input_count(); ++i)
        waiting[node] +=
            layout_.IsTensor(*node, i) && members_.contains(node->input(i)->producer());
      if (waiting[node] == 0) order.push_back(node);
    }
    for (size_t next = 0; next < order.size(); ++next) {
      for (const Value* output : order[next]->outputs()) {
        for (const Use& use : output->uses()) {
          if (IsInside(use) && --waiting[use.node] == 0) order.push_back(use.node);
        }
      }
    }
    return order;
  }

  void Count(const Value* value, Tally& tally) {
    ++tally.count;
    tally.elements = tally.elements + Product(context_.facts(value).shape.value_or(Shape()));
  }

  Ref AddPermuted(Ref input, const Dims& permutation) {
    return std::ranges::is_sorted(permutation) ? input : AddTranspose(patch_, input, permutation);
  }

  // The value in the new layout.
  Ref Enter(Value* value) {
    const auto [entry, is_new] = transposed_.try_emplace(value);
    if (!is_new) return entry->second;
    const Node* before = Producer(value, "Transpose");
    const auto first = before ? PermutationOf(*before, context_.shapes) : std::nullopt;
    const Dims permutation =
        first ? Permuted(*first, layout_.permutation()) : layout_.permutation();
    Value* source = first ? before->input(0) : value;
    is_tangled_ |= members_.contains(source->producer());
    if (first && std::ranges::all_of(value->uses(), [&](const Use& use) { return IsInside(use); }))
      Count(value, removed_);
    if (!std::ranges::is_sorted(permutation)) Count(value, added_);
    return entry->second = AddPermuted(source, permutation);
  }

  // Gives the readers outside the region the layout that each had.
  void Leave(Value* old, Ref transposed) {
    transposed_[old] = transposed;
    bool is_needed_as_it_was = false;
    for (const Use& use : old->uses()) {
      if (IsInside(use)) continue;
      const bool transposes = use.node->Is("Transpose") && &use.node->graph() == &graph_;
      const auto second = transposes ? PermutationOf(*use.node, context_.shapes) : std::nullopt;
      is_needed_as_it_was |= !second;
      if (!second) continue;
      const Dims permutation = Permuted(layout_.inverse(), *second);
      Count(old, removed_);
      if (!std::ranges::is_sorted(permutation)) Count(old, added_);
      patch_.Replace(use.node->output(), AddPermuted(transposed, permutation));
    }
    if (!is_needed_as_it_was) return;
    Count(old, added_);
    patch_.Replace(old, AddPermuted(transposed, layout_.inverse()));
  }

  const Relayout& layout_;
  MatchContext& context_;
  const Graph& graph_;
  std::vector<const Node*> nodes_;
  absl::flat_hash_set<const Node*> members_;
  absl::flat_hash_map<const Value*, Ref> transposed_;
  Patch patch_;
  Tally removed_;
  Tally added_;
  // Whether it has both layouts, with a Transpose from one of its nodes to another.
  bool is_tangled_ = false;
};

}  // namespace

Rewrite TransposeCanceller::Match(const Node& transpose, MatchContext& context) {
  const auto permutation = PermutationOf(transpose, context.shapes);
  if (!permutation) return Decline("its permutation is not known");
  const auto attempt = [&](const Node* seed, const Relayout& layout) -> std::optional<Patch> {
    if (!seed || &seed->graph() != &transpose.graph() || !layout.Suits(*seed) ||
        tried_.contains({seed->id(), layout.permutation()}))
      return std::nullopt;
    Region region(*seed, layout, context);
    for (const Node* node : region.nodes()) tried_.emplace(node->id(), layout.permutation());
    return std::move(region).Transpose();
  };
  const Relayout undone(InversePermutation(*permutation), context);
  for (const Use& use : transpose.output()->uses()) {
    if (auto patch = attempt(use.node, undone)) return *std::move(patch);
  }
  if (auto patch = attempt(transpose.input(0)->producer(), Relayout(*permutation, context)))
    return *std::move(patch);
  return Decline("moving it would leave no fewer Transposes");
}

}  // namespace onnxmill::internal
