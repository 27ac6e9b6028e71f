// Common subexpressions. Of two deterministic nodes with the same operator, attributes and inputs,
// the first serves both. So does the first of two small integer tensors whose elements are the same
// expressions, however each was computed; that shares shape arithmetic between layers.

#include <algorithm>
#include <bit>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/prefetch.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {
namespace {

bool SameAttribute(const Attribute& a, const Attribute* b) {
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  return b && a.kind == b->kind && a.ints == b->ints && a.strings == b->strings &&
         a.types == b->types && std::ranges::equal(a.floats, b->floats, {}, bits, bits) &&
         a.sparse_tensors.empty() &&
         std::ranges::equal(a.tensors, b->tensors, {}, &StoredTensor::tensor,
                            &StoredTensor::tensor);
}

// In a fixed order for the commutative operators.
std::vector<Value*> Operands(const Node& node) {
  std::vector<Value*> operands = node.inputs();
  if (HasTrait(node, trait::kCommutative) && node.attributes().empty() &&
      node.graph().model().opset() >= since::kBroadcasting) {
    std::ranges::sort(operands, {}, &Value::id);
  }
  return operands;
}

// A node with its hash, so that the table reads a node only when it is likely to match.
struct HashedNode {
  const Node* node;
  size_t hash;

  static HashedNode Of(const Node& node) {
    size_t attributes = 0;
    for (const Attribute& it : node.attributes()) {
      attributes += absl::HashOf(it.name, it.ints, it.floats, it.strings,
                                 it.tensors.empty() ? 0 : it.tensors[0].tensor.description_hash());
    }
    return {&node, absl::HashOf(node.op_type(), Operands(node), attributes)};
  }
};

struct NodeHash {
  size_t operator()(const HashedNode& it) const { return it.hash; }
};

struct SameNode {
  bool operator()(const HashedNode& left, const HashedNode& right) const {
    if (left.hash != right.hash) return false;
    const Node* a = left.node;
    const Node* b = right.node;
    if (a == b) return true;
    if (!a->Is(b->op_type(), b->domain()) || Operands(*a) != Operands(*b) ||
        a->attributes().size() != b->attributes().size() ||
        a->output_count() != b->output_count()) {
      return false;
    }
    for (int i = 0; i < a->output_count(); ++i) {
      if ((a->output(i) == nullptr) != (b->output(i) == nullptr)) return false;
    }
    return std::ranges::all_of(a->attributes(), [&](const Attribute& it) {
      return SameAttribute(it, b->FindAttribute(it.name));
    });
  }
};

class Merger {
 public:
  Merger(QdqPairs pairs, ShapeAnalysis& shapes) : pairs_(pairs), shapes_(shapes) {}

  // What a subgraph computes is forgotten when it ends.
  void Visit(Graph& graph) {
    std::vector<HashedNode> own_nodes;
    std::vector<Key> own_contents;
    for (Node* node : Prefetched(graph.nodes())) {
      for (const auto& subgraph : node->subgraphs()) Visit(*subgraph);
      // An Identity that is still there gives an output its name.
      if (node->Is("Identity") || !IsDeterministic(*node) || OutputsContainer(*node, shapes_))
        continue;
      if (pairs_ == QdqPairs::kKeep && IsInQdqPair(*node)) continue;
      const HashedNode hashed = HashedNode::Of(*node);
      if (const auto twin = nodes_.find(hashed); twin != nodes_.end()) {
        Merge(*node, twin->node->outputs());
        continue;
      }
      if (Key key = ContentsOf(*node); !key.empty()) {
        const auto [entry, is_new] = contents_.try_emplace(key, node->output());
        if (!is_new) {
          Merge(*node, {entry->second});
          continue;
        }
        own_contents.push_back(std::move(key));
      }
      nodes_.insert(hashed);
      own_nodes.push_back(hashed);
    }
    if (!graph.owner()) return;
    for (const HashedNode& node : own_nodes) nodes_.erase(node);
    for (const Key& key : own_contents) contents_.erase(key);
  }

  int64_t changes() const { return changes_; }

 private:
  using Key = std::vector<uint64_t>;

  Key ContentsOf(const Node& node) {
    const Facts& facts = shapes_.Of(node.output());
    // Constant elements are for folding.
    if (node.output_count() != 1 || !facts.elements || ToDims(*facts.elements)) return {};
    Key key = {static_cast<uint64_t>(facts.type), facts.shape->size()};
    for (const Dim& dim : *facts.shape) key.push_back(dim.key());
    for (const Dim& element : *facts.elements) key.push_back(element.key());
    return key;
  }

  void Merge(Node& node, const std::vector<Value*>& replacements) {
    const std::vector<Value*> outputs = node.outputs();
    for (size_t i = 0; i < outputs.size(); ++i) ReplaceValue(outputs[i], replacements[i]);
    node.graph().EraseNode(&node);
    ++changes_;
  }

  QdqPairs pairs_;
  ShapeAnalysis& shapes_;
  absl::flat_hash_set<HashedNode, NodeHash, SameNode> nodes_;
  absl::flat_hash_map<Key, Value*> contents_;
  int64_t changes_ = 0;
};

}  // namespace

absl::StatusOr<int64_t> MergeRepeats(QdqPairs pairs, Model& model, PassContext& context) {
  Merger merger(pairs, context.shapes);
  merger.Visit(model.graph());
  return merger.changes();
}

Pass MergeRepeatsPass() {
  return {"merge-repeats", "Compute each common subexpression once",
          std::bind_front(MergeRepeats, QdqPairs::kKeep),
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
