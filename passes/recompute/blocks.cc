#include "passes/recompute/blocks.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/costs.h"

namespace onnxmill::internal {
namespace {

// An activation that outlasts more products than this passes by whole blocks, as an encoder's
// result or a skip connection does. It is kept, and stands in the way of no cut.
constexpr int64_t kMostProductsInBlock = 16;
// While a block is differentiated, its gradients take about as much as what it keeps.
constexpr double kWorkingFactor = 2;

bool IsProduct(const Node& node) { return HasTrait(node, trait::kProduct | trait::kConvolves); }

// The nodes up to a cut.
struct Piece {
  std::vector<const Node*> nodes;
  const Value* boundary = nullptr;
  double stashed_bytes = 0;
};

double BytesOf(const Value* value, ShapeAnalysis& sized) {
  return static_cast<double>(KnownBytes(sized.Of(value)));
}

class Cutter {
 public:
  Cutter(const Step& step, ShapeAnalysis& sized) : step_(step), sized_(sized) {
    int64_t products = 0;
    for (const Node* node : step.forward()) {
      if (std::ranges::none_of(node->outputs(), [&](auto* it) { return step.IsActivation(it); }))
        continue;
      nodes_.push_back(node);
      for (const Value* input : Dependencies(*node)) {
        if (step.IsActivation(input)) lives_[input].End(node, products);
      }
      products += IsProduct(*node);
      for (const Value* output : node->outputs()) lives_[output].first_product = products;
    }
  }

  bool PassesBy(const Value* value) const {
    const auto found = lives_.find(value);
    return found != lives_.end() && found->second.products > kMostProductsInBlock;
  }

  // The last has no boundary.
  std::vector<Piece> Cut() const {
    std::vector<Piece> pieces(1);
    Piece pending;  // Since the last place where a cut could be.
    bool pending_has_product = false, last_has_product = false;
    const Value* candidate = nullptr;
    absl::flat_hash_set<const Value*> live;
    const auto close = [&](const Value* next) {
      if (pending_has_product && last_has_product && candidate) {
        pieces.back().boundary = candidate;
        pieces.emplace_back();
      }
      Piece& last = pieces.back();
      last.nodes.insert(last.nodes.end(), pending.nodes.begin(), pending.nodes.end());
      last.stashed_bytes += pending.stashed_bytes;
      last_has_product |= std::exchange(pending_has_product, false);
      pending = {};
      candidate = next;
    };
    for (const Node* node : nodes_) {
      pending.nodes.push_back(node);
      pending_has_product |= IsProduct(*node);
      for (const Value* input : Dependencies(*node)) {
        if (step_.IsActivation(input) && lives_.at(input).last_reader == node) live.erase(input);
      }
      for (const Value* output : node->outputs()) {
        if (step_.IsStashed(output)) pending.stashed_bytes += BytesOf(output, sized_);
        if (lives_.at(output).last_reader && !PassesBy(output)) live.insert(output);
      }
      if (live.size() == 1) close(*live.begin());
    }
    close(nullptr);
    return pieces;
  }

 private:
  struct Life {
    void End(const Node* reader, int64_t products_so_far) {
      last_reader = reader;
      products = products_so_far - first_product;
    }

    int64_t first_product = 0;
    int64_t products = 0;
    const Node* last_reader = nullptr;
  };

  const Step& step_;
  ShapeAnalysis& sized_;
  std::vector<const Node*> nodes_;  // Those that make activations.
  absl::flat_hash_map<const Value*, Life> lives_;
};

// Which pieces end a block if none may keep more than `limit`, and the memory that this comes to.
std::pair<double, std::vector<bool>> Join(const std::vector<Piece>& pieces, double limit,
                                          ShapeAnalysis& sized) {
  std::vector<bool> ends(pieces.size());
  double boundaries = 0, largest = 0, kept = 0;
  for (size_t i = 0; i + 1 < pieces.size(); ++i) {
    largest = std::max(largest, kept += pieces[i].stashed_bytes);
    ends[i] = i + 2 == pieces.size() || kept + pieces[i + 1].stashed_bytes > limit;
    if (!ends[i]) continue;
    boundaries += BytesOf(pieces[i].boundary, sized);
    kept = 0;
  }
  return {boundaries + kWorkingFactor * largest, ends};
}

}  // namespace

std::vector<Block> FindBlocks(const Step& step, ShapeAnalysis& sized) {
  const Cutter cutter(step, sized);
  const std::vector<Piece> pieces = cutter.Cut();
  double total = 0;
  for (const Piece& piece : pieces) total += piece.stashed_bytes;
  auto best = Join(pieces, -1, sized);
  constexpr int kLimitsToTry = 32;
  for (int i = 1; i <= kLimitsToTry; ++i) {
    auto other = Join(pieces, total * std::exp2(-i / 4.0), sized);
    if (other.first < best.first) best = std::move(other);
  }
  std::vector<Block> blocks;
  Block block;
  for (size_t i = 0; i + 1 < pieces.size(); ++i) {
    block.boundary = best.second[i] ? pieces[i].boundary : nullptr;
    for (const Node* node : pieces[i].nodes) {
      if (step.CanRecompute(*node) && !cutter.PassesBy(node->output())) block.nodes.push_back(node);
    }
    if (!block.boundary) continue;
    std::erase(block.nodes, block.boundary->producer());
    blocks.push_back(std::exchange(block, {}));
  }
  return blocks;
}

}  // namespace onnxmill::internal
