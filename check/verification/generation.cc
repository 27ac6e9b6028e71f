#include "check/verification/generation.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "check/comparison/numbers.h"
#include "toolkit/base/status.h"
#include "toolkit/shape/analysis.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kSteps = 5;
constexpr int64_t kTurnLength = 3;
constexpr int64_t kWidestWindow = 512;

const Model& ModelOf(const Decoder& decoder) { return decoder.tokens->graph().model(); }

// The longest prompt that leaves room for the steps after it.
int64_t LongestPrompt(const Decoder& built) {
  return std::max<int64_t>(*ContextLengthOf(ModelOf(built)) - kSteps - kTurnLength, 1);
}

// A model with a fixed batch gets that many rows, whatever we have.
void FitBatch(const Decoder& decoder, Prompts& prompts) {
  if (!decoder.fixed_batch) return;
  const size_t count = prompts.rows.size();
  prompts.rows.resize(*decoder.fixed_batch);
  for (size_t i = count; i < prompts.rows.size(); ++i) prompts.rows[i] = prompts.rows[i % count];
  prompts.has_turn &= prompts.rows.size() == 1;
}

NamedTensor TokensFor(const Value& input, const std::vector<Tokens>& rows) {
  std::vector<double> all;
  for (const Tokens& row : rows) all.insert(all.end(), row.begin(), row.end());
  return {input.name(), MakeTensor(InputType(input), {std::ssize(rows), std::ssize(rows[0])}, all)};
}

NamedTensor EmptyCache(const Value& cache, int64_t batch, int64_t capacity) {
  const Dims dims = CacheDims(cache, batch, capacity);
  const DataType type = InputType(cache);
  return {cache.name(),
          Tensor::FromBytes(type, dims, std::string(PackedBytes(type, ElementCount(dims)), '\0'))};
}

absl::StatusOr<Tensor> OutputOf(const Value& output, const Outputs& outputs) {
  const std::vector<Value*>& all = output.graph().outputs();
  const std::vector<Tensor>& tensors = outputs[std::ranges::find(all, &output) - all.begin()];
  if (tensors.size() != 1) return ModelError("output '", output.name(), "' is no tensor");
  return tensors[0];
}

// The value itself, or the input or output of the model that a Cast parts it from.
const Value* AtInterface(const Value* value) {
  if (value->is_input() || value->is_graph_output()) return value;
  const Node* before = value->producer();
  if (before && before->Is("Cast")) return before->input(0);
  return value->sole_user() ? value->sole_user()->output() : value;
}

class Loop {
 public:
  Loop(const Decoder& built, const Prompts& prompts, PiecewiseSession& session)
      : built_(built),
        session_(session),
        pads_left_(TakesAnyPadding(ModelOf(built))),
        masks_(prompts.rows.size()) {
    rows.resize(masks_.size());
    if (pads_left_) {
      StartGrowingCaches();
      return;
    }
    int64_t longest = 0;
    for (const Tokens& row : prompts.rows) longest = std::max(longest, std::ssize(row));
    for (const CacheLink& link : FindCacheLinks(ModelOf(built))) {
      presents_.push_back(AtInterface(link.present));
      caches_.push_back(
          EmptyCache(*AtInterface(link.past), std::ssize(masks_), longest + kSteps + kTurnLength));
    }
  }

  // Appends these tokens to the rows, and returns the likeliest next one of each.
  absl::StatusOr<std::vector<Tokens>> Step(std::vector<Tokens> fresh) {
    const size_t width = std::ranges::max(fresh, {}, &Tokens::size).size();
    std::vector<int64_t> counts;
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t padding = width - fresh[i].size();
      counts.push_back(static_cast<int64_t>(pads_left_ ? width : fresh[i].size()));
      rows[i].tokens.insert(rows[i].tokens.end(), fresh[i].begin(), fresh[i].end());
      masks_[i].insert(masks_[i].end(), fresh[i].size(), 1);
      masks_[i].insert(masks_[i].end() - (pads_left_ ? std::ssize(fresh[i]) : 0), padding, 0);
      fresh[i].insert(pads_left_ ? fresh[i].begin() : fresh[i].end(), padding, 0);
    }
    std::vector<NamedTensor> feeds = caches_;
    feeds.push_back(TokensFor(*built_.tokens, fresh));
    feeds.push_back(TokensFor(*built_.mask, masks_));
    MILL_ASSIGN_OR_RETURN(const Outputs outputs, session_.RunAny(feeds));
    for (size_t i = 0; i < caches_.size(); ++i) {
      MILL_ASSIGN_OR_RETURN(caches_[i].tensor, OutputOf(*presents_[i], outputs));
    }
    MILL_ASSIGN_OR_RETURN(const Tensor logits, OutputOf(*built_.logits, outputs));
    const Dims& dims = logits.dims();
    if (logits.rank() != 3 || dims[0] != std::ssize(rows) || dims[2] == 0 ||
        (dims[1] != 1 && dims[1] != static_cast<int64_t>(width)))
      return ModelError("its logits are ", Describe(logits));
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const int64_t first = (i * dims[1] + std::min(counts[i], dims[1]) - 1) * dims[2];
      MILL_ASSIGN_OR_RETURN(const std::vector<double> scores, ReadNumbers(logits, first, dims[2]));
      rows[i].steps.push_back(
          {std::ssize(rows[i].tokens) - 1, MakeTensor(logits.type(), {1, dims[2]}, scores)});
      fresh[i] = {std::ranges::max_element(scores) - scores.begin()};
    }
    return fresh;
  }

  int64_t mask_width() const { return std::ssize(masks_[0]); }

  std::vector<Generated> rows;

 private:
  // Such a model may have no fused attention left that would link its caches, but it has the names.
  void StartGrowingCaches() {
    absl::flat_hash_map<std::string, const Value*> outputs;
    for (const Value* output : ModelOf(built_).graph().outputs()) outputs[output->name()] = output;
    for (const Value* cache : built_.caches) {
      const auto present =
          outputs.find(absl::StrReplaceAll(cache->name(), {{"past_key_values", "present"}}));
      if (present == outputs.end()) continue;
      presents_.push_back(present->second);
      caches_.push_back(EmptyCache(*cache, std::ssize(masks_), 0));
    }
  }

  const Decoder& built_;
  PiecewiseSession& session_;
  bool pads_left_;
  std::vector<Tokens> masks_;
  std::vector<NamedTensor> caches_;
  std::vector<const Value*> presents_;
};

}  // namespace

std::vector<Prompts> MakePrompts(const Decoder& built, uint64_t seed) {
  ShapeAnalysis shapes;
  const Facts& logits = shapes.Of(built.logits);
  const int64_t vocabulary = logits.rank() == 3 ? logits.dim(2).constant().value_or(2) : 2;
  int64_t window = 0;
  for (const CacheLink& link : FindCacheLinks(ModelOf(built))) {
    const int64_t own = link.attention->Int("local_window_size", 0);
    if (own <= kWidestWindow) window = std::max(window, own);
  }
  std::vector<Dims> batches = {{7}, {9, 4, 6}};
  if (window > 4) batches.push_back({window + 2, window - 2});

  std::mt19937_64 random(seed);
  std::vector<Prompts> all;
  for (const Dims& lengths : batches) {
    Prompts& prompts = all.emplace_back(Prompts{.has_turn = lengths.size() == 1});
    for (const int64_t length : lengths) {
      for (int64_t& token : prompts.rows.emplace_back(std::min(length, LongestPrompt(built))))
        token = static_cast<int64_t>(random() % std::max<int64_t>(vocabulary, 1));
    }
    FitBatch(built, prompts);
    const auto append = [](std::string* out, const Tokens& row) {
      absl::StrAppend(out, row.size());
    };
    prompts.label =
        absl::StrCat("generation after ", absl::StrJoin(prompts.rows, ", ", append), " tokens");
  }
  return all;
}

absl::StatusOr<Prompts> PromptsOf(const Sample& sample, const Decoder& original,
                                  const Decoder& built) {
  const auto find = [&](const Value* input) -> const Tensor* {
    const auto found =
        std::ranges::find(sample.inputs, input ? input->name() : "", &NamedTensor::name);
    return found != sample.inputs.end() && found->tensor.rank() == 2 ? &found->tensor : nullptr;
  };
  const Tensor* tokens = find(original.tokens);
  if (!tokens) return ModelError(sample.label, ": it has no table of token ids");
  const Tensor* mask = find(original.mask);
  const int64_t length = tokens->dims()[1];
  Prompts prompts{"generation after " + sample.label};
  for (int64_t row = 0; row < tokens->dims()[0]; ++row) {
    MILL_ASSIGN_OR_RETURN(const std::vector<double> ids,
                          ReadNumbers(*tokens, row * length, length));
    std::vector<double> is_real(length, 1);
    if (mask && mask->dims()[0] == tokens->dims()[0] && mask->dims()[1] >= length) {
      MILL_ASSIGN_OR_RETURN(is_real,
                            ReadNumbers(*mask, (row + 1) * mask->dims()[1] - length, length));
    }
    Tokens kept;
    for (int64_t i = 0; i < length && std::ssize(kept) < LongestPrompt(built); ++i) {
      if (is_real[i] != 0) kept.push_back(static_cast<int64_t>(ids[i]));
    }
    if (!kept.empty()) prompts.rows.push_back(std::move(kept));
  }
  if (prompts.rows.empty()) return ModelError(sample.label, ": it has no tokens");
  FitBatch(built, prompts);
  return prompts;
}

absl::StatusOr<std::vector<Generated>> Generate(const Decoder& built, const Prompts& prompts,
                                                PiecewiseSession& session) {
  const int64_t context_length = *ContextLengthOf(ModelOf(built));
  Loop loop(built, prompts, session);
  std::vector<Tokens> fresh = prompts.rows;
  for (int64_t step = 0; step < kSteps; ++step) {
    if (prompts.has_turn && step == 2) fresh[0].resize(kTurnLength, prompts.rows[0][0]);
    if (loop.mask_width() + std::ssize(fresh[0]) > context_length) break;
    MILL_ASSIGN_OR_RETURN(fresh, loop.Step(std::move(fresh)));
  }
  return std::move(loop.rows);
}

absl::StatusOr<Tensor> Score(const Decoder& original, const Tokens& tokens,
                             PiecewiseSession& session) {
  const int64_t batch = original.fixed_batch.value_or(1);
  const auto repeated = [&](const Tokens& row) { return std::vector<Tokens>(batch, row); };
  Tokens positions(tokens.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<NamedTensor> feeds = {TokensFor(*original.tokens, repeated(tokens))};
  if (original.mask) feeds.push_back(TokensFor(*original.mask, repeated(Tokens(tokens.size(), 1))));
  if (original.positions) feeds.push_back(TokensFor(*original.positions, repeated(positions)));
  if (const Value* shared = original.shared_positions) {
    feeds.push_back(
        {shared->name(), MakeIntTensor(InputType(*shared), {std::ssize(tokens)}, positions)});
  }
  for (const Value* cache : original.caches) feeds.push_back(EmptyCache(*cache, batch, 0));
  MILL_ASSIGN_OR_RETURN(const Outputs outputs, session.RunAny(feeds));
  MILL_ASSIGN_OR_RETURN(const Tensor logits, OutputOf(*original.logits, outputs));
  if (logits.rank() != 3 || logits.dims()[1] != std::ssize(tokens))
    return ModelError("its logits for ", tokens.size(), " tokens are ", Describe(logits));
  return Sliced(logits, 0, 0, 1).Reshaped({logits.dims()[1], logits.dims()[2]});
}

}  // namespace onnxmill::internal
