#include "passes/quantize/size_budget.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <queue>

#include "absl/strings/str_format.h"
#include "passes/quantize/sensitivity.h"
#include "passes/quantize/trials.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

// So many strips of so many columns stand for a matrix where its formats are compared.
constexpr int64_t kStrips = 8;
constexpr int64_t kStripWidth = 16;
// The strips may be exact where the rest is not, so a format has at least this share of the noise
// that is usual for its width.
constexpr double kLeastShareOfNoise = 0.05;

// What quantizing the input to int8 adds to the noise, for each channel in a block, since the
// largest of them sets the scale. Measured on language models, whose inputs have long tails.
constexpr double kInputNoise = 3e-6;

constexpr char kHasRoom[] = "--max-size has room for it";

struct Rung {
  Weight weight;  // With a refusal, it is in float.
  int64_t bytes = 0;
  double noise = 0;  // The squared relative error.
};

// The formats of one weight, from the smallest, each with less noise than the one before.
struct Ladder {
  std::vector<Rung> rungs;
  double loss = 0;  // In the studied format, as is the next.
  double noise = 0;

  double elements() const { return static_cast<double>(rungs[0].weight.tensor.element_count()); }
  double LossAt(size_t rung) const { return noise > 0 ? loss / noise * rungs[rung].noise : 0; }
  // The loss that each byte removes on the way from one rung to a later one.
  double Yield(size_t from, size_t to) const {
    return (LossAt(from) - LossAt(to)) / static_cast<double>(rungs[to].bytes - rungs[from].bytes);
  }
};

// For each weight, the index of a rung.
using Choice = std::vector<size_t>;

Tensor StripsOf(const Tensor& matrix) {
  const int64_t columns = matrix.dims()[1];
  if (columns <= kStrips * kStripWidth) return matrix;
  std::vector<Tensor> strips(kStrips);
  for (int64_t i = 0; i < kStrips; ++i)
    strips[i] = Sliced(matrix, 1, i * columns / kStrips, i * columns / kStrips + kStripWidth);
  return Concatenated(strips, 1);
}

absl::StatusOr<Rung> RungOf(Weight weight, int float_bits, Resources& resources) {
  const QuantizedMatrix& whole = weight.quantized;
  const int64_t scales = whole.scales.element_count();
  int64_t bits = whole.codes.element_count() * 8 + scales * float_bits;
  if (const Tensor& factors = weight.smoothing.of_inputs) bits += factors.byte_size() * 8;
  QuantizedMatrix sampled = whole;
  if (const std::optional<BlockScheme>& scheme = weight.scheme) {
    bits =
        scales * (scheme->block_size * scheme->bits + (scheme->bfloat16_scales ? 16 : float_bits) +
                  (whole.zero_points ? scheme->bits : 0));
    // Each format smooths in its own way, under which the errors would not compare.
    sampled = QuantizeBlocks(StripsOf(weight.Matrix()), *scheme, {}, MakeScaleCache());
  }
  MILL_ASSIGN_OR_RETURN(const double error, QuantizationError(sampled, resources));
  const int width = weight.scheme ? weight.scheme->bits : 8;
  double noise = std::max(error * error, std::ldexp(kLeastShareOfNoise, -2 * width));
  if (weight.quantizes_input_blocks && !weight.IsOnlyLookedUp())
    noise += kInputNoise * static_cast<double>(whole.block_size);
  return Rung{std::move(weight), bits / 8, noise};
}

absl::StatusOr<Ladder> LadderOf(const Method& method, const Weight& weight, PassContext& context) {
  DataType type = weight.tensor.type();
  for (const Pass* pass : context.later_passes) {
    if (pass->float_type != DataType::kUndefined) type = pass->float_type;
  }
  std::vector<Weight> formats = method.Alternatives(weight, context);
  formats.push_back(weight);
  std::vector<Rung> all;
  for (Weight& format : formats) {
    MILL_ASSIGN_OR_RETURN(all.emplace_back(),
                          RungOf(std::move(format), BitWidth(type), context.resources));
  }
  Ladder ladder{.loss = all.back().noise, .noise = all.back().noise};
  all.push_back({weight, PackedBytes(type, weight.tensor.element_count())});
  all.back().weight.refusal = kHasRoom;
  std::ranges::stable_sort(all, {}, [](const Rung& it) { return std::pair(it.bytes, it.noise); });
  for (Rung& rung : all) {
    if (ladder.rungs.empty() || rung.noise < ladder.rungs.back().noise)
      ladder.rungs.push_back(std::move(rung));
  }
  return ladder;
}

// Spends up to `room` bytes beyond `choice`.
Choice SpendGreedily(const std::vector<Ladder>& ladders, Choice choice, int64_t room) {
  struct Step {
    double yield;
    size_t weight, to;
    auto operator<=>(const Step&) const = default;
  };
  const auto cost = [&](size_t weight, size_t to) {
    return ladders[weight].rungs[to].bytes - ladders[weight].rungs[choice[weight]].bytes;
  };
  std::priority_queue<Step> steps;
  const auto offer_best_step = [&](size_t weight) {
    std::optional<Step> best;
    for (size_t to = choice[weight] + 1;
         to < ladders[weight].rungs.size() && cost(weight, to) <= room; ++to) {
      const double yield = ladders[weight].Yield(choice[weight], to);
      if (!best || yield > best->yield) best = {yield, weight, to};
    }
    if (best) steps.push(*best);
  };
  for (size_t weight = 0; weight < ladders.size(); ++weight) offer_best_step(weight);
  while (!steps.empty()) {
    const Step step = steps.top();
    steps.pop();
    if (const int64_t bytes = cost(step.weight, step.to); bytes <= room) {
      room -= bytes;
      choice[step.weight] = step.to;
    }
    offer_best_step(step.weight);
  }
  return choice;
}

// Spends up to `room` bytes beyond the smallest formats. A step of the largest weight may be among
// the best, and yet no longer fit when its turn comes, so each of its formats is also tried first.
Choice Spend(const std::vector<Ladder>& ladders, int64_t room) {
  if (ladders.empty()) return {};
  const auto largest =
      std::ranges::max_element(ladders, {}, [](const Ladder& it) { return it.rungs[0].bytes; });
  std::vector<Choice> choices;
  for (size_t rung = 0; rung < largest->rungs.size(); ++rung) {
    const int64_t cost = largest->rungs[rung].bytes - largest->rungs[0].bytes;
    if (rung > 0 && cost > room) break;
    Choice start(ladders.size());
    start[largest - ladders.begin()] = rung;
    choices.push_back(SpendGreedily(ladders, std::move(start), room - cost));
  }
  return std::ranges::min(choices, {}, [&](const Choice& choice) {
    double loss = 0;
    for (size_t i = 0; i < ladders.size(); ++i) loss += ladders[i].LossAt(choice[i]);
    return loss;
  });
}

// A loss of exactly 0 comes from a weight that the samples did not reach, as in a branch that they
// don't take. For its size, it is taken to be as sensitive as the others.
void SetLosses(const std::vector<double>& losses, std::vector<Ladder>& ladders,
               PassContext& context) {
  double loss = 0, elements = 0;
  for (size_t i = 0; i < ladders.size(); ++i) {
    loss += losses[i];
    elements += losses[i] > 0 ? ladders[i].elements() : 0;
  }
  for (size_t i = 0; loss > 0 && i < ladders.size(); ++i)
    ladders[i].loss = losses[i] > 0 ? losses[i] : loss * ladders[i].elements() / elements;
  if (const int64_t unseen = std::ranges::count(losses, 0); unseen > 0) {
    context.notes.push_back({Note::Audience::kSummary, "size budget", "",
                             absl::StrCat("the last two samples showed no effect of ", unseen,
                                          " of the weights, so --max-size guessed it")});
  }
}

std::string Bar(double share_of_largest) {
  constexpr int kFullLength = 20;
  std::string bar;
  for (int64_t i = std::lround(share_of_largest * kFullLength); i > 0; --i) bar += "\u2588";
  return bar.empty() ? "\u258f" : bar;
}

// From the weight that costs the most for its size down.
void NoteRanking(const std::vector<Ladder>& ladders, const Choice& choice, PassContext& context) {
  const auto density = [&](size_t i) { return ladders[i].loss / ladders[i].elements(); };
  Choice ranking(ladders.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, std::greater(), density);
  for (const size_t i : ranking) {
    const Weight& weight = ladders[i].rungs[choice[i]].weight;
    const double share = density(ranking[0]) > 0 ? density(i) / density(ranking[0]) : 0;
    context.notes.push_back({.topic = "weights by sensitivity",
                             .subject = weight.name,
                             .text = absl::StrCat(Bar(share), " ", weight.label, ": ",
                                                  weight.refusal.empty() ? weight.format : "float"),
                             .number = ladders[i].loss});
  }
}

}  // namespace

absl::Status KeepInFloatIfAllFits(const Method& method, const QuantizeRequest& request,
                                  const Model& model, const std::vector<Weight*>& weights,
                                  PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const auto whole,
                        Trials(method, model, context).Make({}, Trials::Later::kAll));
  MILL_ASSIGN_OR_RETURN(const int64_t bytes, request.options.saved_bytes(*whole));
  if (bytes > *request.options.max_size) return absl::OkStatus();
  for (Weight* weight : weights) weight->refusal = kHasRoom;
  return absl::OkStatus();
}

absl::Status MeetSizeBudget(const Method& method, const QuantizeRequest& request,
                            const Model& model, const std::vector<Weight*>& weights,
                            PassContext& context) {
  std::vector<Ladder> ladders;
  for (const Weight* weight : weights) {
    MILL_ASSIGN_OR_RETURN(ladders.emplace_back(), LadderOf(method, *weight, context));
  }
  const Trials trials(method, model, context);
  const auto saved_bytes = [&](const Choice& choice) -> absl::StatusOr<int64_t> {
    std::vector<const Weight*> quantized;
    for (size_t i = 0; i < ladders.size(); ++i) {
      const Weight& weight = ladders[i].rungs[choice[i]].weight;
      if (weight.refusal.empty()) quantized.push_back(&weight);
    }
    MILL_ASSIGN_OR_RETURN(const auto variant, trials.Make(quantized, Trials::Later::kAll));
    return request.options.saved_bytes(*variant);
  };
  const int64_t most = *request.options.max_size;
  MILL_ASSIGN_OR_RETURN(const int64_t least, saved_bytes(Choice(ladders.size())));
  if (least > most) {
    return CheckFailure("--max-size ", FormatByteSize(most), " can't be met: the least size is ",
                        FormatByteSize(least), " (", least, " bytes)");
  }
  if (context.calibration && !weights.empty()) {
    MILL_ASSIGN_OR_RETURN(
        const std::vector<double> losses,
        MeasureSensitivity(model, trials, weights, request.Compensates(context), context));
    SetLosses(losses, ladders, context);
  } else if (!weights.empty()) {
    context.notes.push_back(
        {Note::Audience::kSummary, "size budget", "",
         "--max-size took all weights to be equally sensitive; --calibration measures that"});
  }

  // Names, nodes and alignment take a few bytes that no rung counts.
  Choice choice;
  for (int64_t room = most - least, attempt = 0;; ++attempt) {
    choice = Spend(ladders, room);
    MILL_ASSIGN_OR_RETURN(const int64_t bytes, saved_bytes(choice));
    if (bytes <= most) break;
    room -= (bytes - most) << attempt;
  }
  NoteRanking(ladders, choice, context);
  for (size_t i = 0; i < ladders.size(); ++i) *weights[i] = ladders[i].rungs[choice[i]].weight;
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
