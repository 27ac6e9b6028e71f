#include "passes/generation/causality.h"

#include <algorithm>
#include <set>

#include "passes/fusion/attention.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// A prompt's mask has the square of this in elements.
constexpr int64_t kLongestPrompt = 600;

// The mask of one call, as the operator reads it.
class MaskValues {
 public:
  static absl::StatusOr<MaskValues> Of(const PositionProbe& probe, const DecoderCall& call,
                                       bool is_causal) {
    MILL_ASSIGN_OR_RETURN(const std::vector<Tensor> results, probe.Run(call));
    const Tensor& mask = results[0];
    MaskValues values(call, is_causal);
    values.dims_.assign(std::max(4 - mask.rank(), 0), 1);
    values.dims_.insert(values.dims_.end(), mask.dims().begin(), mask.dims().end());
    const Dims& dims = values.dims_;
    if (dims.size() != 4 || (dims[2] != 1 && dims[2] != call.length) ||
        (dims[3] != 1 && dims[3] != call.total()))
      return ModelError("its mask is ", Describe(mask), " for ", call.total(), " keys");
    MILL_ASSIGN_OR_RETURN(values.addends_, ElementsOf(mask));
    if (mask.type() == DataType::kBool) {
      for (double& it : values.addends_) it = it != 0 ? 0 : kHidingScore;
    }
    if (!std::ranges::all_of(values.addends_,
                             [](double it) { return it == 0 || it <= kHidingScore; }))
      return ModelError("it adds a bias to the scores, as ALiBi does");
    return values;
  }

  // A plane is one row of the batch and one head.
  bool Sees(int64_t plane, int64_t query, int64_t key) const {
    if (is_causal_ && key > call_.past + query) return false;
    return addends_[(plane * dims_[2] + query % dims_[2]) * dims_[3] + key % dims_[3]] == 0;
  }

  absl::Status CheckWindow(int64_t window) const {
    for (int64_t plane = 0; plane < dims_[0] * dims_[1]; ++plane) {
      const bool is_last_row = plane / dims_[1] == dims_[0] - 1;
      for (int64_t query = 0; query < call_.length - (is_last_row ? call_.padding : 0); ++query) {
        const int64_t position = call_.past + query;
        for (int64_t key = 0; key < call_.total(); ++key) {
          const bool sees = Sees(plane, query, key);
          if (sees == (key <= position && key > position - window)) continue;
          return ModelError("its mask is neither causal nor a sliding window: of ", call_.total(),
                            " tokens, number ", position, sees ? " sees" : " does not see",
                            " number ", key);
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  MaskValues(const DecoderCall& call, bool is_causal) : call_(call), is_causal_(is_causal) {}

  DecoderCall call_;
  bool is_causal_;
  Dims dims_;
  std::vector<double> addends_;
};

std::vector<DecoderCall> CallsToTry(std::vector<int64_t> numbers, int64_t context_length) {
  numbers.insert(numbers.end(), {1, 2, 5, 17, context_length / 3, context_length});
  std::set<int64_t> totals;
  for (const int64_t it : numbers) totals.insert({it - 1, it, it + 1, it + 2, 2 * it + 3});
  std::vector<DecoderCall> calls;
  for (const int64_t total : totals) {
    if (total < 1 || total > context_length) continue;
    calls.push_back({.batch = 2, .past = total - 1, .length = 1});
    if (total > 3) calls.push_back({.past = total - 3, .length = 3});
    if (total <= kLongestPrompt)
      calls.push_back({.batch = 2, .length = total, .padding = total / 2});
  }
  return calls;
}

}  // namespace

absl::StatusOr<std::optional<int64_t>> FindCausalWindow(const Node& attention,
                                                        const Decoder& decoder,
                                                        const PositionalValues& positional,
                                                        int64_t context_length, Runtime& runtime) {
  const bool is_causal = attention.Int("is_causal", 0) != 0;
  Value* mask = attention.input(3);
  if (!mask && is_causal) return std::nullopt;
  if (!mask) return ModelError("it has no mask, so a token sees those after it");
  if (positional.DependsOnTokens(*mask)) return ModelError("its mask depends on the tokens");
  MILL_ASSIGN_OR_RETURN(const PositionProbe probe,
                        PositionProbe::Open(decoder, positional, {mask}, runtime));

  MILL_ASSIGN_OR_RETURN(const MaskValues last,
                        MaskValues::Of(probe, {.past = context_length - 1}, is_causal));
  int64_t window = 1;
  while (window < context_length && last.Sees(0, 0, context_length - 1 - window)) ++window;

  std::vector<int64_t> numbers = probe.numbers();
  numbers.push_back(window);
  for (const DecoderCall& call : CallsToTry(std::move(numbers), context_length)) {
    MILL_ASSIGN_OR_RETURN(const MaskValues values, MaskValues::Of(probe, call, is_causal));
    MILL_RETURN_IF_ERROR(values.CheckWindow(window));
  }
  return window < context_length ? std::optional(window) : std::nullopt;
}

}  // namespace onnxmill::internal
