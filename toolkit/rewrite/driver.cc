#include "toolkit/rewrite/driver.h"

#include <span>

#include "absl/container/flat_hash_map.h"
#include "toolkit/base/resources.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/model.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"
#include "toolkit/rewrite/applier.h"

namespace onnxmill::internal {
namespace {

// Patterns that undo each other would otherwise never stop.
constexpr int64_t kMaxPatchesPerNode = 50;

class PatternIndex {
 public:
  explicit PatternIndex(const std::vector<Pattern>& patterns) {
    for (const Pattern& pattern : patterns) {
      for (const std::string_view root : pattern.roots)
        by_root_.try_emplace(root, for_all_).first->second.push_back(&pattern);
      if (!pattern.roots.empty()) continue;
      for_all_.push_back(&pattern);
      for (auto& entry : by_root_) entry.second.push_back(&pattern);
    }
  }

  const std::vector<const Pattern*>& For(const Node& node) const {
    const auto found =
        node.is_standard() ? by_root_.find(node.op_type()) : by_root_.find(QualifiedType(node));
    return found == by_root_.end() ? for_all_ : found->second;
  }

 private:
  absl::flat_hash_map<std::string_view, std::vector<const Pattern*>> by_root_;
  std::vector<const Pattern*> for_all_;
};

// Hands out the nodes in running order, and before the next one whatever must be seen again.
class Worklist {
 public:
  Worklist(const PatternIndex& index, std::span<Node* const> nodes) : index_(index) {
    for (; !nodes.empty(); nodes = nodes.subspan(1)) {
      PrefetchOperations(nodes);
      if (MarkAsWaiting(nodes.front())) in_order_.push_back(nodes.front());
    }
  }

  void Push(Node* node) {
    if (MarkAsWaiting(node)) again_.push_back(node);
  }

  Node* Pop() {
    while (!again_.empty() || next_ < in_order_.size()) {
      Node* node = nullptr;
      if (again_.empty()) {
        Prefetch(std::span(in_order_).subspan(next_));
        node = in_order_[next_++];
      } else {
        node = again_.back();
        again_.pop_back();
      }
      waiting_[node->id()] = false;
      if (!node->erased()) return node;
    }
    return nullptr;
  }

 private:
  // False if it is waiting already, or if no pattern could match it.
  bool MarkAsWaiting(const Node* node) {
    if (!node || node->erased() || node->is_exit() || index_.For(*node).empty()) return false;
    if (node->id() >= std::ssize(waiting_)) waiting_.resize(node->graph().model().node_id_limit());
    if (waiting_[node->id()]) return false;
    waiting_[node->id()] = true;
    return true;
  }

  const PatternIndex& index_;
  std::vector<Node*> in_order_;
  size_t next_ = 0;
  std::vector<Node*> again_;
  std::vector<bool> waiting_;  // By Node::id.
};

}  // namespace

absl::StatusOr<int64_t> ApplyPatterns(
    Graph& graph, const std::vector<Pattern>& patterns, MatchContext& context,
    absl::FunctionRef<void(const Node&, const Declined&)> on_decline) {
  const PatternIndex index(patterns);
  const std::vector<Node*> nodes = AllNodes(graph);
  Worklist worklist(index, nodes);

  PatchApplier applier(context.shapes);
  int64_t patches = 0;
  while (Node* node = worklist.Pop()) {
    for (const Pattern* pattern : index.For(*node)) {
      Rewrite rewrite = pattern->match(*node, context);
      MILL_RETURN_IF_ERROR(rewrite.error);
      if (!rewrite.patch) {
        on_decline(*node, rewrite.declined);
        continue;
      }
      if (!applier.Apply(*std::move(rewrite.patch), *node,
                         [&](Node* next) { worklist.Push(next); }))
        continue;
      if (++patches > kMaxPatchesPerNode * std::ssize(nodes)) {
        return InternalError("rewriting does not settle around ", Describe(*node));
      }
      MILL_RETURN_IF_ERROR(context.resources.CheckCancelled());
      break;
    }
  }
  if (const absl::Status sorted = patches > 0 ? SortNodes(graph) : absl::OkStatus(); !sorted.ok()) {
    return InternalError(sorted.message());
  }
  return patches;
}

}  // namespace onnxmill::internal
