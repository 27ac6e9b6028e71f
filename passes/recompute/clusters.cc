#include "passes/recompute/clusters.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kFewestElements = 1 << 20;
// It bounds the search from each value.
constexpr size_t kMostNodes = 64;

bool IsAllowed(const Node& node, int level) {
  if (HasTrait(node, trait::kUnary | trait::kBroadcasts | trait::kRearranges) ||
      node.IsAnyOf({"BatchNormalization", "Clip", "Concat", "Dropout", "Einsum", "Gemm"}))
    return true;
  // A layer norm may be spelled out with ReduceMean.
  return level > 0 &&
         node.IsAnyOf({"LayerNormalization", "LogSoftmax", "MatMul", "ReduceMean", "Softmax"});
}

class Finder {
 public:
  Finder(const Step& step, int level, const absl::flat_hash_set<const Value*>& boundaries,
         ShapeAnalysis& shapes)
      : step_(step), level_(level), boundaries_(boundaries), shapes_(shapes) {}

  std::optional<Cluster> Find(const Value& value, bool compromises) const {
    if (boundaries_.contains(&value)) return std::nullopt;
    Cluster cluster{.nodes = {value.producer()}, .value = &value};
    for (size_t i = 0; i < cluster.nodes.size(); ++i) {
      const Node& node = *cluster.nodes[i];
      if (i == kMostNodes || !step_.CanRecompute(node) || !IsAllowed(node, level_))
        return std::nullopt;
      for (const Value* input : node.inputs()) {
        if (EndsBranch(input) || std::ranges::count(cluster.nodes, input->producer()) > 0) continue;
        if (compromises && !cluster.narrower && Widens(node)) {
          cluster.narrower = input;
        } else {
          cluster.nodes.push_back(input->producer());
        }
      }
    }
    // A reshaped value shares the memory of its input.
    if (std::ranges::all_of(cluster.nodes,
                            [](const Node* it) { return HasTrait(*it, trait::kReshapes); }))
      return std::nullopt;
    std::ranges::sort(cluster.nodes, {}, [&](const Node* it) { return step_.PlaceOf(it); });
    for (const Node* node : cluster.nodes) absl::StrAppend(&cluster.name, node->op_type(), "+");
    return cluster;
  }

 private:
  bool EndsBranch(const Value* value) const {
    if (!step_.IsActivation(value) || step_.IsStashed(value) || boundaries_.contains(value))
      return true;
    const std::optional<Dims> dims = shapes_.Of(value).dims();
    return dims && ElementCount(*dims) < kFewestElements;
  }

  bool Widens(const Node& node) const {
    return node.Is("Cast") &&
           BitWidth(shapes_.Of(node.input(0)).type) < BitWidth(shapes_.Of(node.output()).type);
  }

  const Step& step_;
  int level_;
  const absl::flat_hash_set<const Value*>& boundaries_;
  ShapeAnalysis& shapes_;
};

}  // namespace

std::vector<Cluster> FindClusters(const Step& step, int level,
                                  const absl::flat_hash_set<const Value*>& boundaries,
                                  ShapeAnalysis& shapes) {
  const Finder finder(step, level, boundaries, shapes);
  std::vector<Cluster> clusters;
  for (const Node* node : step.forward()) {
    for (const Value* output : node->outputs()) {
      if (!step.IsStashed(output)) continue;
      std::optional<Cluster> cluster = finder.Find(*output, /*compromises=*/false);
      if (!cluster) cluster = finder.Find(*output, /*compromises=*/true);
      if (cluster) clusters.push_back(*std::move(cluster));
    }
  }
  return clusters;
}

}  // namespace onnxmill::internal
