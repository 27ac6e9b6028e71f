#include "check/diff/matching.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/hash/hash.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

using Nodes = std::vector<const Node*>;

// The operator and its attributes. Tensors in attributes are compared as weights.
uint64_t HashOperation(const Node& node) {
  uint64_t attributes = 0;  // A sum, since their order means nothing.
  for (const Attribute& it : node.attributes()) {
    uint64_t hash =
        absl::HashOf(it.name, it.kind, it.strings, it.reference, it.tensors.size(),
                     it.sparse_tensors.size(), it.holds_graphs() ? Dims(it.ints.size()) : it.ints);
    for (const float number : it.floats) hash = absl::HashOf(hash, std::bit_cast<uint32_t>(number));
    for (const Type& type : it.types) hash = absl::HashOf(hash, Describe(type));
    attributes += hash;
  }
  return absl::HashOf(QualifiedType(node), node.operation().overload, attributes, node.is_exit(),
                      node.output_count());
}

// All of a function but its body.
uint64_t HashHead(const Function& function) {
  uint64_t opsets = 0;
  for (const Opset& opset : function.opsets) opsets += absl::HashOf(opset.domain, opset.version);
  return absl::HashOf(function.domain, function.name, function.overload, opsets,
                      HashOperation(function.defaults()));
}

// The shape and the first bytes. It only suggests partners, so a failed read does no harm.
uint64_t Fingerprint(const Tensor& tensor) {
  std::string head(tensor.strings() ? 0 : std::min<int64_t>(tensor.byte_size(), 64), '\0');
  if (!head.empty()) tensor.ReadBytes(0, std::ssize(head), head.data()).IgnoreError();
  return absl::HashOf(tensor.dims(), head);
}

class Matcher {
 public:
  Matcher(const Model& a, const Model& b) : sides_{NodesAndExits(a), NodesAndExits(b)} {
    for (const Nodes& side : sides_) {
      for (const Node* node : side) facts_[node] = {HashOperation(*node), facts_.size()};
    }
    PairGraphs(a.graph(), b.graph());
    absl::flat_hash_map<uint64_t, const Function*> functions;
    for (const Function& it : b.functions) functions[HashHead(it)] = &it;
    for (const Function& it : a.functions) {
      const Function* twin = functions[HashHead(it)];
      if (!twin) continue;
      PairGraphs(*it.body, *twin->body);
      Record(it.defaults(), twin->defaults());
    }
  }

  Matching Run() && {
    WalkBack();
    PairByKey([](const Node& node) { return HashOfWeights(node, /*by_name=*/false); });
    PairByKey([](const Node& node) { return HashOfWeights(node, /*by_name=*/true); });
    PairByKey([](const Node& node) { return node.name().empty() ? 0 : HashName(node.name()); });
    WalkForward();
    PairByKey([&](const Node& node) { return HashOfNeighbours(node); });
    WalkForward();
    for (const Node* node : sides_[0]) {
      if (const Node* partner = result_.PartnerOf(node)) {
        for (const auto& [a, b] : Operands(*node, *partner))
          result_.operands.push_back({node, a, b});
      }
    }
    return std::move(result_);
  }

 private:
  struct NodeFacts {
    uint64_t operation;
    size_t place;
  };
  using ValuePairs = std::vector<std::pair<const Value*, const Value*>>;

  // Those with the same names if both lists have the same ones, and else those at the same places.
  static ValuePairs Align(const std::vector<Value*>& a, const std::vector<Value*>& b,
                          bool by_name) {
    absl::flat_hash_map<std::string_view, const Value*> named;
    if (by_name) {
      for (const Value* value : b) named[value->name()] = value;
    }
    const auto is_named = [&](const Value* it) { return by_name && named.contains(it->name()); };
    // One list may also have lost or gained some.
    const auto count = static_cast<size_t>(std::ranges::count_if(a, is_named));
    by_name = by_name && count > 0 && (count == a.size() || a.size() != b.size());
    ValuePairs pairs;
    for (size_t i = 0; i < (by_name ? a.size() : std::max(a.size(), b.size())); ++i) {
      const Value* own = i < a.size() ? a[i] : nullptr;
      if (by_name) {
        pairs.emplace_back(own, is_named(own) ? named[own->name()] : nullptr);
      } else {
        pairs.emplace_back(own, i < b.size() ? b[i] : nullptr);
      }
    }
    return pairs;
  }

  static bool IsMain(const Graph& graph) { return &graph == &graph.model().graph(); }

  static ValuePairs Operands(const Node& a, const Node& b) {
    return Align(a.inputs(), b.inputs(), a.is_exit() && IsMain(a.graph()));
  }

  static uint64_t HashOfWeights(const Node& node, bool by_name) {
    uint64_t hash = 0;
    for (const Value* input : node.inputs()) {
      if (!input || !input->constant() || input->constant()->element_count() < 2) continue;
      hash = absl::HashOf(hash, by_name ? input->name_hash() : Fingerprint(*input->constant()));
    }
    return hash;
  }

  uint64_t HashOfNeighbours(const Node& node) const {
    uint64_t before = 1, after = 0;
    for (const Value* input : node.inputs()) {
      const Node* producer = input ? input->producer() : nullptr;
      before = absl::HashOf(before, producer ? facts_.at(producer).operation : 0);
    }
    for (const Value* output : node.outputs()) {
      for (const Use& use : output->uses()) after += facts_.at(use.node).operation;
    }
    return before + after;
  }

  void PairGraphs(const Graph& a, const Graph& b) {
    const auto without_defaults = [](std::vector<Value*> inputs) {
      std::erase_if(inputs, [](const Value* it) { return it->initializer() != nullptr; });
      return inputs;
    };
    for (const auto& [x, y] :
         Align(without_defaults(a.inputs()), without_defaults(b.inputs()), IsMain(a)))
      PairValues(x, y);
    absl::flat_hash_map<std::string_view, const Value*> with_defaults;
    for (const Value* input : b.inputs()) {
      if (input->initializer()) with_defaults[input->name()] = input;
    }
    for (const Value* input : a.inputs()) {
      if (input->initializer()) PairValues(input, with_defaults[input->name()]);
    }
    Record(a.exit(), b.exit());
  }

  void PairValues(const Value* a, const Value* b) {
    if (!a || !b) return;
    result_.values[a] = b;
    result_.values[b] = a;
    unexplored_values_.push_back(a);
  }

  void Record(const Node& a, const Node& b) {
    result_.nodes[&a] = &b;
    result_.nodes[&b] = &a;
    unexplored_nodes_.push_back(&a);
  }

  bool IsFree(const Node* node) const {
    return node && !node->is_exit() && !result_.nodes.contains(node);
  }

  void Pair(const Node* a, const Node* b) {
    if (!IsFree(a) || !IsFree(b) || facts_.at(a).operation != facts_.at(b).operation ||
        result_.PartnerOf(&a->graph().exit()) != &b->graph().exit())
      return;
    Record(*a, *b);
    for (int i = 0; i < a->output_count(); ++i) PairValues(a->output(i), b->output(i));
    for (const Attribute& own : a->attributes()) {
      for (size_t i = 0; own.holds_graphs() && i < own.ints.size(); ++i)
        PairGraphs(*a->subgraphs()[own.ints[i]],
                   *b->subgraphs()[b->FindAttribute(own.name)->ints[i]]);
    }
  }

  void WalkBack() {
    while (!unexplored_nodes_.empty()) {
      const Node* node = unexplored_nodes_.back();
      unexplored_nodes_.pop_back();
      for (const auto& [a, b] : Operands(*node, *result_.PartnerOf(node))) {
        if (a && b) Pair(a->producer(), b->producer());
      }
    }
  }

  // Where a key has equally many nodes on both sides, they are paired in running order.
  void PairGroups(const std::array<std::vector<std::pair<uint64_t, const Node*>>, 2>& keyed) {
    absl::flat_hash_map<uint64_t, size_t> index;
    std::vector<std::array<Nodes, 2>> groups;
    for (const int side : {0, 1}) {
      for (const auto& [key, node] : keyed[side]) {
        const auto [found, is_new] =
            index.emplace(absl::HashOf(key, facts_.at(node).operation), groups.size());
        if (is_new) groups.emplace_back();
        groups[found->second][side].push_back(node);
      }
    }
    // A key that only one node has on each side is the surest, so those go first.
    std::ranges::stable_sort(groups, {}, [](const auto& it) { return it[0].size(); });
    for (auto& group : groups) {
      for (Nodes& nodes : group) {
        std::erase_if(nodes, [&](const Node* it) { return !IsFree(it); });
        std::ranges::sort(nodes, {}, [&](const Node* it) { return facts_.at(it).place; });
      }
      if (group[0].size() != group[1].size()) continue;
      for (size_t i = 0; i < group[0].size(); ++i) Pair(group[0][i], group[1][i]);
      WalkBack();
    }
  }

  // A key of 0 stands for none.
  void PairByKey(absl::FunctionRef<uint64_t(const Node&)> key_of) {
    std::array<std::vector<std::pair<uint64_t, const Node*>>, 2> keyed;
    for (const int side : {0, 1}) {
      for (const Node* node : sides_[side]) {
        if (const uint64_t key = IsFree(node) ? key_of(*node) : 0)
          keyed[side].emplace_back(key, node);
      }
    }
    PairGroups(keyed);
  }

  void WalkForward() {
    while (!unexplored_values_.empty()) {
      const Value* value = unexplored_values_.back();
      unexplored_values_.pop_back();
      std::array<std::vector<std::pair<uint64_t, const Node*>>, 2> users;
      for (const int side : {0, 1}) {
        for (const Use& use : (side == 0 ? value : result_.PartnerOf(value))->uses()) {
          if (IsFree(use.node)) users[side].emplace_back(use.index, use.node);
        }
      }
      PairGroups(users);
    }
  }

  std::array<Nodes, 2> sides_;
  absl::flat_hash_map<const Node*, NodeFacts> facts_;
  // Of A.
  Nodes unexplored_nodes_;
  std::vector<const Value*> unexplored_values_;
  Matching result_;
};

}  // namespace

const Node* Matching::PartnerOf(const Node* node) const {
  const auto found = nodes.find(node);
  return found == nodes.end() ? nullptr : found->second;
}

const Value* Matching::PartnerOf(const Value* value) const {
  const auto found = values.find(value);
  return found == values.end() ? nullptr : found->second;
}

std::vector<const Node*> NodesAndExits(const Model& model) {
  Nodes nodes;
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) nodes.push_back(node);
    nodes.push_back(&graph->exit());
  }
  for (const Function& function : model.functions) nodes.push_back(&function.defaults());
  return nodes;
}

Matching MatchModels(const Model& a, const Model& b) { return Matcher(a, b).Run(); }

}  // namespace onnxmill::internal
