#include "check/diff/regions.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"

namespace onnxmill::internal {
namespace {

// Disjoint sets of nodes.
class Groups {
 public:
  void Add(const Node* node) {
    places_[node] = parents_.size();
    parents_.push_back(parents_.size());
  }
  bool Has(const Node* node) const { return places_.contains(node); }
  void Join(const Node* a, const Node* b) {
    if (Has(a) && Has(b)) parents_[Find(a)] = Find(b);
  }
  size_t Find(const Node* node) {
    size_t at = places_.at(node);
    while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
    return at;
  }

 private:
  absl::flat_hash_map<const Node*, size_t> places_;
  std::vector<size_t> parents_;
};

const Node* ProducerOf(const Value* value) { return value ? value->producer() : nullptr; }

// Before IR version 4, initializers are inputs in name only.
bool IsWeight(const Value* value) {
  return value && (value->initializer() || value->sparse_initializer()) &&
         (!value->is_input() || value->graph().model().ir_version < kPlainInitializers);
}

}  // namespace

std::vector<Region> FindRegions(const Model& a, const Model& b, const Matching& matching) {
  std::vector<const Node*> nodes = NodesAndExits(a);
  for (const Node* node : NodesAndExits(b)) nodes.push_back(node);
  Groups unmatched;
  for (const Node* node : nodes) {
    if (!node->is_exit() && !matching.PartnerOf(node)) unmatched.Add(node);
  }
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs()) unmatched.Join(node, ProducerOf(input));
    unmatched.Join(node, node->graph().owner());
  }
  absl::flat_hash_set<const Node*> rewired;
  for (const auto& [reader, x, y] : matching.operands) {
    unmatched.Join(ProducerOf(x), ProducerOf(y));
    const bool is_explained = unmatched.Has(ProducerOf(x)) || unmatched.Has(ProducerOf(y));
    const bool is_same = (IsWeight(x) && IsWeight(y)) || (x ? y && matching.PartnerOf(x) == y : !y);
    if (!is_explained && !is_same) rewired.insert(reader);
  }

  std::vector<Region> regions;
  absl::flat_hash_map<size_t, size_t> places;
  for (const Node* node : nodes) {
    if (rewired.contains(node)) regions.push_back({{node}, {matching.PartnerOf(node)}, true});
    if (!unmatched.Has(node)) continue;
    const auto [place, is_new] = places.emplace(unmatched.Find(node), regions.size());
    if (is_new) regions.emplace_back();
    Region& region = regions[place->second];
    (&node->graph().model() == &a ? region.a : region.b).push_back(node);
  }
  return regions;
}

}  // namespace onnxmill::internal
