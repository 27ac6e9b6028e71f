#include "check/pieces/plan.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kShareForOutputs = 4;

// A piece that grows by one step at a time. A run of it holds all that it reads from outside, and
// each result until that has been read for the last time.
class GrowingPiece {
 public:
  GrowingPiece(const RunningOrder& order, const MemoryEstimate& estimate, size_t begin)
      : order_(&order), estimate_(&estimate), piece_{begin, begin} {}

  const Piece& piece() const { return piece_; }
  // The model's outputs that it makes, but for the first.
  int64_t further_outputs() const { return outputs_ - first_output_; }

  void AddStep() {
    const size_t step = piece_.end++;
    const Node& node = *order_->steps()[step];
    piece_.session_bytes += estimate_->OfNode(node);
    for (const Value* operand : order_->operands(step)) {
      if (!is_made_here_.try_emplace(operand, false).second) continue;
      (MemoryEstimate::IsWeight(*operand) ? piece_.session_bytes : incoming_) +=
          estimate_->Of(*operand);
    }
    for (const Value* output : node.outputs()) {
      is_made_here_[output] = true;
      live_ += estimate_->Of(*output);
      if (output->is_graph_output()) outputs_ += estimate_->Of(*output);
      if (first_output_ == 0) first_output_ = outputs_;
    }
    peak_ = std::max(peak_, live_ + estimate_->ScratchOf(node));
    for (const Value* operand : order_->operands(step)) Release(*operand, step);
    for (const Value* output : node.outputs()) Release(*output, step);
    piece_.run_bytes = incoming_ + peak_;
  }

 private:
  void Release(const Value& value, size_t step) {
    if (order_->last_use(value) == step && is_made_here_[&value]) live_ -= estimate_->Of(value);
  }

  const RunningOrder* order_;
  const MemoryEstimate* estimate_;
  Piece piece_;
  absl::flat_hash_map<const Value*, bool> is_made_here_;  // For all that it has touched.
  int64_t incoming_ = 0;
  int64_t live_ = 0;
  int64_t peak_ = 0;
  int64_t outputs_ = 0;
  int64_t first_output_ = 0;
};

// For each step, whether only tensors would cross a cut before it.
std::vector<bool> PlacesToCut(const RunningOrder& order, const MemoryEstimate& estimate) {
  std::vector<bool> can_cut(order.steps().size(), true);
  absl::flat_hash_map<const Value*, size_t> made_at;
  size_t earliest_maker = SIZE_MAX;
  for (size_t step = 0; step < can_cut.size(); ++step) {
    for (const Value* output : order.steps()[step]->outputs()) {
      if (!estimate.IsTensor(*output)) made_at[output] = step;
    }
  }
  for (size_t step = can_cut.size(); step-- > 0;) {
    for (const Value* operand : order.operands(step)) {
      if (made_at.contains(operand)) earliest_maker = std::min(earliest_maker, made_at[operand]);
    }
    can_cut[step] = earliest_maker >= step;
  }
  return can_cut;
}

}  // namespace

Planner::Planner(const RunningOrder& order, MemoryEstimate estimate, int64_t memory, int64_t runs,
                 size_t most_steps)
    : order_(order),
      estimate_(std::move(estimate)),
      memory_(memory),
      runs_(runs),
      most_steps_(most_steps),
      can_cut_(PlacesToCut(order, estimate_)) {}

std::vector<Piece> Planner::Plan(size_t begin, size_t end) const {
  while (end < can_cut_.size() && !can_cut_[end]) ++end;
  std::vector<Piece> pieces;
  GrowingPiece growing(order_, estimate_, begin);
  Piece before_last_cut;  // The piece as it was at the last place where it could have ended.
  while (growing.piece().end < end) {
    if (can_cut_[growing.piece().end]) before_last_cut = growing.piece();
    growing.AddStep();
    const Piece& piece = growing.piece();
    const int64_t runs =
        std::clamp<int64_t>(memory_ / 2 / std::max<int64_t>(piece.run_bytes, 1), 1, runs_);
    // Outputs pile up until a piece ends, as in a model whose every layer is watched. That buys no
    // speed, so they get only a share.
    const bool fits = piece.session_bytes + runs * piece.run_bytes <= memory_ &&
                      growing.further_outputs() <= memory_ / kShareForOutputs &&
                      piece.end - piece.begin <= most_steps_;
    if (fits || before_last_cut.begin == before_last_cut.end) continue;
    pieces.push_back(before_last_cut);
    growing = GrowingPiece(order_, estimate_, before_last_cut.end);
  }
  pieces.push_back(growing.piece());
  return pieces;
}

std::string DescribeExcess(const RunningOrder& order, const std::vector<Piece>& pieces,
                           int64_t memory) {
  const Piece& largest = *std::ranges::max_element(pieces, {}, &Piece::bytes);
  if (largest.bytes() <= memory) return "";
  const size_t others = largest.end - largest.begin - 1;
  return absl::StrCat(Describe(*order.steps()[largest.begin]),
                      others > 0 ? absl::StrCat(" with the next ", others, " nodes") : "",
                      " can't be cut, and takes about ", FormatByteSize(largest.bytes()),
                      ", more than --run-memory");
}

}  // namespace onnxmill::internal
