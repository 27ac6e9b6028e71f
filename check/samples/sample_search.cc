#include "check/samples/sample_search.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "check/comparison/compare.h"
#include "check/samples/coverage.h"
#include "check/samples/scenario.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal {
namespace {

using Names = Scenario::Names;
using Padded = Scenario::Padded;
using Values = Scenario::Values;

// Sizes that pictures, spectrograms and sound often must have, the likelier and cheaper ones first.
constexpr int64_t kCustomarySizes[] = {32,  16,  8,   64,  224, 28,  128, 77,   256,  96,
                                       299, 384, 448, 512, 518, 640, 768, 1024, 3000, 16000};
// A long sequence reaches sliding windows and distance buckets, but is slow in a large model.
constexpr int64_t kLongLength = 67;
constexpr int64_t kMaxBytesForLongSequence = 128 << 20;
// How much longer than the first a sample may be, so that every axis has several elements.
constexpr int64_t kMostGrowth = 256;
// Under a very low --run-memory, activations of this size are still run.
constexpr int64_t kModestActivations = 32 << 20;

// What to try for the first sample, in order.
std::vector<Scenario> FirstGuesses(bool has_unknown_rank) {
  const Scenario usual{.batch = 1, .length = 7};
  std::vector<Scenario> guesses;
  for (const Values values : {Values::kUsual, Values::kTame, Values::kOnes}) {
    for (const int rank : {2, 1, 3, 4, 0}) {
      if (rank != 2 && !has_unknown_rank) break;
      Scenario guess = usual;
      guess.values = values;
      guess.unknown_rank = rank;
      for (const Names names : {Names::kDistinct, Names::kAlike, Names::kIgnored}) {
        guess.names = names;
        guesses.push_back(guess);
      }
      guess.names = Names::kAlike;
      for (const int64_t size : {4, 1, 2, 3}) {
        guess.batch = guess.length = guess.spatial = size;
        guesses.push_back(guess);
      }
      guess.batch = 1;
      for (const int64_t size : kCustomarySizes) {
        guess.length = guess.spatial = size;
        if (values == Values::kUsual && rank == 2) guesses.push_back(guess);
      }
    }
  }
  return guesses;
}

// Decoders may insist on a past, or on one new token.
std::vector<Scenario> WithDecoderFallbacks(Scenario scenario, bool has_cache) {
  std::vector<Scenario> all = {scenario};
  if (!has_cache) return all;
  scenario.past = std::max<int64_t>(scenario.past, 2);
  all.push_back(scenario);
  scenario.length = 1;
  all.push_back(scenario);
  return all;
}

int64_t WeightBytes(const Model& model) {
  int64_t bytes = 0;
  for (const Value* value : model.graph().initializers())
    bytes += value->initializer() ? value->initializer()->tensor.byte_size() : 0;
  return bytes;
}

class Search {
 public:
  Search(const Model& model, const std::vector<InputSpec>& specs, const SearchOptions& options,
         PiecewiseSession& session, Resources& resources,
         absl::FunctionRef<absl::Status(Sample, Outputs)> keep)
      : model_(model),
        specs_(specs),
        options_(options),
        session_(session),
        resources_(resources),
        keep_(keep) {
    for (const InputSpec& spec : specs) {
      has_unknown_rank_ |= !spec.axes && !spec.default_value;
      has_cache_ |=
          spec.axes && std::ranges::count(*spec.axes, InputAxis::Role::kPast, &InputAxis::role) > 0;
    }
  }

  absl::StatusOr<std::vector<std::string>> Run() {
    absl::StatusOr<Scenario> any = FindFirst();
    // If the model takes no inputs that fit, the least that it takes set the bound.
    while (absl::IsFailedPrecondition(any.status()) && !session_.is_lost() && least_declined_) {
      most_activations_ = *std::exchange(least_declined_, std::nullopt);
      any = FindFirst();
    }
    MILL_ASSIGN_OR_RETURN(const Scenario first, any);
    std::vector<std::string> missed;
    for (const Scenario& wanted : Followers(first)) {
      least_declined_.reset();
      MILL_ASSIGN_OR_RETURN(const bool found, TryNear(wanted, first));
      const std::optional<InputSizes> sizes = ChooseSizes(specs_, wanted);
      if (!found && sizes && wanted.length != kLongLength) missed.push_back(Missed(sizes->label));
    }
    MILL_RETURN_IF_ERROR(CompleteCoverage(first, missed));
    return missed;
  }

 private:
  enum class Result { kKept, kGaveNan, kFailed };

  absl::StatusOr<Scenario> FindFirst() {
    for (const Scenario& guess : FirstGuesses(has_unknown_rank_)) {
      for (Scenario scenario : WithDecoderFallbacks(guess, has_cache_)) {
        scenario.seed = options_.seed << 8;
        MILL_ASSIGN_OR_RETURN(Result result, Try(scenario));
        if (result == Result::kFailed) continue;
        if (result == Result::kKept) return scenario;
        // The sizes are right. NaN that tame values don't cure is taken to be the model's nature.
        Scenario tame = scenario;
        tame.values = Values::kTame;
        MILL_ASSIGN_OR_RETURN(result, Try(tame));
        if (result == Result::kKept) return tame;
        allows_nan_ = true;
        MILL_ASSIGN_OR_RETURN(result, Try(scenario));
        if (result == Result::kKept) return scenario;
      }
    }
    return ModelError("no valid inputs were found (", first_failure_,
                      "); give real ones with --data, or pin sizes with --dim");
  }

  std::vector<Scenario> Followers(const Scenario& first) const {
    std::vector<Scenario> all;
    const auto add = [&](int64_t batch, int64_t length, int64_t past, Padded padded) -> Scenario& {
      Scenario& next = all.emplace_back(first);
      next.batch = batch;
      next.length = length;
      next.past = past;
      next.padded = padded;
      next.seed += all.size();
      return next;
    };
    Scenario& second = add(2, first.length + 4, 0, Padded::kRight);
    second.spatial += 32;
    second.overrides_defaults = true;
    second.has_special_tokens = true;
    Scenario& third = add(3, 5, 4, has_cache_ ? Padded::kLeft : Padded::kAfterFirst);
    if (first.values == Values::kUsual && options_.with_faint_values) third.values = Values::kFaint;
    add(2, 1, 6, Padded::kNo);
    if (has_cache_) add(2, 6, 0, Padded::kLeft);
    const bool has_tokens =
        std::ranges::count(specs_, InputSpec::Meaning::kIndex, &InputSpec::meaning);
    if (has_tokens && WeightBytes(model_) <= kMaxBytesForLongSequence)
      add(1, kLongLength, 0, Padded::kNo);
    return all;
  }

  // Gives up one wish after another: the sizes, the batch, the padding.
  absl::StatusOr<bool> TryNear(const Scenario& wanted, const Scenario& first) {
    std::vector<Scenario> nearby = WithDecoderFallbacks(wanted, has_cache_);
    if (wanted.length != kLongLength) {
      Scenario next = wanted;
      next.overrides_defaults = false;
      next.has_special_tokens = false;
      nearby.push_back(next);
      next.length = first.length;
      next.spatial = first.spatial;
      nearby.push_back(next);
      next.batch = first.batch;
      next.length = wanted.length;
      nearby.push_back(next);
      next.length = first.length;
      nearby.push_back(next);
      next.padded = Padded::kNo;
      nearby.push_back(next);
    }
    for (const Scenario& scenario : nearby) {
      MILL_ASSIGN_OR_RETURN(const Result result, Try(scenario));
      if (result == Result::kKept) return scenario.batch == wanted.batch;
    }
    return false;
  }

  struct Growth {
    Scenario scenario;
    Coverage::Gain gain;
    std::string label;
  };

  // Larger and larger versions of `first`, each of which exercises more than the one before.
  std::vector<Growth> Growths(const Scenario& first) const {
    std::vector<Growth> growths;
    for (int64_t factor = 2; factor <= kMostGrowth; factor *= 2) {
      for (const auto& [length, spatial] :
           {std::pair(factor, int64_t{1}), {1, factor}, {factor, factor}}) {
        Scenario scenario = first;
        scenario.length *= length;
        scenario.spatial *= spatial;
        const std::optional<InputSizes> sizes = ChooseSizes(specs_, scenario);
        if (!sizes) continue;
        const Coverage::Gain gain = coverage_->GainOf(ByInput(*sizes));
        if (gain.score > (growths.empty() ? 0 : growths.back().gain.score))
          growths.push_back({scenario, gain, sizes->label});
        if (gain.is_greatest) return growths;
      }
    }
    return growths;
  }

  // Adds a larger sample if some node has had a single element to work along in all the others.
  absl::Status CompleteCoverage(const Scenario& first, std::vector<std::string>& missed) {
    if (coverage_->is_complete()) return absl::OkStatus();
    least_declined_.reset();
    const std::vector<Growth> growths = Growths(first);
    for (const Growth& growth : growths | std::views::reverse) {
      Scenario padded = growth.scenario;
      padded.batch = std::max<int64_t>(padded.batch, 2);
      padded.padded = Padded::kRight;
      for (const Scenario& scenario : {padded, growth.scenario}) {
        MILL_ASSIGN_OR_RETURN(const Result result, Try(scenario));
        if (result == Result::kKept) return absl::OkStatus();
      }
    }
    if (!growths.empty()) {
      missed.push_back(absl::StrCat(Missed(growths[0].label), ", so ", growths[0].gain.node,
                                    " had a single element to work along"));
    }
    return absl::OkStatus();
  }

  std::string Missed(const std::string& label) const {
    return least_declined_ ? label + " within --run-memory" : label;
  }

  absl::StatusOr<Result> Try(const Scenario& scenario) {
    MILL_RETURN_IF_ERROR(resources_.CheckCancelled());
    const std::optional<InputSizes> sizes = ChooseSizes(specs_, scenario);
    if (!sizes) return Result::kFailed;
    const Attempt attempt(sizes->dims, scenario.values, scenario.padded,
                          scenario.overrides_defaults, scenario.has_special_tokens);
    if (failed_.contains(attempt)) return Result::kFailed;
    // No cut helps where a single node needs too much, as attention over a large picture does.
    if (const int64_t bytes = session_.ExcessiveActivations(ByInput(*sizes));
        bytes > most_activations_) {
      least_declined_ = std::min(bytes, least_declined_.value_or(bytes));
      return Result::kFailed;
    }
    Sample sample = GenerateSample(specs_, *sizes, scenario);
    absl::StatusOr<Outputs> outputs = session_.RunAny(sample.inputs);
    if (session_.is_lost()) return InContext("at " + sample.label, outputs.status());
    if (!outputs.ok()) {
      if (failed_.empty())
        first_failure_ = InContext("at " + sample.label, outputs.status()).message();
      failed_.insert(attempt);
      return Result::kFailed;
    }
    MILL_ASSIGN_OR_RETURN(const bool has_nan, HasNan(sample, *outputs));
    if (has_nan && !allows_nan_) return Result::kGaveNan;
    MILL_RETURN_IF_ERROR(keep_(std::move(sample), *std::move(outputs)));
    if (coverage_) {
      coverage_->Add(ByInput(*sizes));
    } else {
      coverage_.emplace(model_, ByInput(*sizes));
    }
    return Result::kKept;
  }

  DimsByInput ByInput(const InputSizes& sizes) const {
    DimsByInput by_input;
    for (size_t i = 0; i < specs_.size(); ++i) {
      if (!specs_[i].default_value) by_input[specs_[i].name] = sizes.dims[i];
    }
    return by_input;
  }

  absl::StatusOr<bool> HasNan(const Sample& sample, const Outputs& outputs) const {
    const Padding padding(model_, sample.inputs);
    for (int i = 0; i < std::ssize(outputs); ++i) {
      for (const Tensor& tensor : outputs[i]) {
        if (!IsFloat(tensor.type())) continue;
        MILL_ASSIGN_OR_RETURN(const kernels::Range range, ValueRange(tensor, resources_));
        if (!range.has_non_finite) continue;
        const Type& type = model_.graph().output_declaration(i).type;
        MILL_ASSIGN_OR_RETURN(const Difference self, Compare({tensor}, {tensor}, type, padding,
                                                             {.resources = &resources_}));
        if (self.expected_nans > 0) return true;
      }
    }
    return false;
  }

  using Attempt = std::tuple<std::vector<Dims>, Values, Padded, bool, bool>;

  const Model& model_;
  const std::vector<InputSpec>& specs_;
  const SearchOptions& options_;
  PiecewiseSession& session_;
  Resources& resources_;
  absl::FunctionRef<absl::Status(Sample, Outputs)> keep_;
  bool has_unknown_rank_ = false;
  bool has_cache_ = false;
  bool allows_nan_ = false;
  int64_t most_activations_ = kModestActivations;
  std::optional<int64_t> least_declined_;
  std::optional<Coverage> coverage_;
  std::set<Attempt> failed_;
  std::string first_failure_ = "they would be too large";
};

}  // namespace

absl::StatusOr<std::vector<std::string>> SearchSamples(
    const Model& model, const std::vector<InputSpec>& specs, const SearchOptions& options,
    PiecewiseSession& session, Resources& resources,
    absl::FunctionRef<absl::Status(Sample, Outputs)> keep) {
  return Search(model, specs, options, session, resources, keep).Run();
}

}  // namespace onnxmill::internal
