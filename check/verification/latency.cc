#include "check/verification/latency.h"

#include <algorithm>

#include "check/verification/verifier.h"
#include "io/load.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kFewestRuns = 5;
constexpr size_t kMostRuns = 200;
constexpr double kEnoughSeconds = 1;

std::optional<double> Measure(const Model& model, const Sample& sample, OnnxRuntime& runtime) {
  const auto session = runtime.Open(model, OnnxRuntime::Mode::kDeployed);
  const auto feeds = FeedsFor(model, sample);
  // The first run warms up.
  if (!session.ok() || !feeds.ok() || !(*session)->RunAny(*feeds).ok()) return std::nullopt;
  std::vector<double> times;
  for (double total = 0;
       times.size() < kFewestRuns || (times.size() < kMostRuns && total < kEnoughSeconds);) {
    if (!(*session)->RunAny(*feeds).ok()) return std::nullopt;
    times.push_back((*session)->seconds());
    total += times.back();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Latencies MeasureLatencies(const std::string& before, const std::string& after,
                           const VerifyOptions& options, OnnxRuntime& runtime) {
  const absl::StatusOr<LoadedModel> input = LoadModel(before);
  const absl::StatusOr<LoadedModel> result = LoadModel(after);
  if (!input.ok() || !result.ok()) return {};
  return MeasureLatencies(*input->model, *result->model, options, runtime);
}

Latencies MeasureLatencies(const Model& before, const Model& after, const VerifyOptions& options,
                           OnnxRuntime& runtime) {
  const absl::StatusOr<Sample> sample = SampleForTiming(after, after, options, runtime);
  if (!sample.ok()) return {};
  // Renaming, for one, gives the result other inputs.
  const absl::StatusOr<Sample> own =
      FeedsFor(before, *sample).ok() ? sample : SampleForTiming(before, after, options, runtime);
  return {own.ok() ? Measure(before, *own, runtime) : std::nullopt,
          Measure(after, *sample, runtime), sample->label};
}

absl::StatusOr<Sample> SampleForTiming(const Model& model, const Model& like,
                                       const VerifyOptions& options, OnnxRuntime& runtime) {
  MILL_ASSIGN_OR_RETURN(const auto verifier, Verifier::Make(model, like, {options}, runtime));
  if (!verifier->samples().empty()) return verifier->samples()[0];
  MILL_ASSIGN_OR_RETURN(const Verification why, verifier->Judge({model}));
  return ModelError(why.reason);
}

}  // namespace onnxmill::internal
