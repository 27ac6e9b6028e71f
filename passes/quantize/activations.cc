#include "passes/quantize/activations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

// Counts of |value|, in equal bins from 0 to the largest.
using Histogram = std::vector<int64_t>;
constexpr int kBins = 2048;

constexpr double kPercentileShare = 0.99999;
// On few samples the divergence is least where a histogram is sparse, however much that clips.
constexpr double kLeastEntropyShare = 0.999;

// The fewest bins that hold `share` of all values.
int BinsHolding(const Histogram& counts, double share) {
  const double wanted = share * std::accumulate(counts.begin(), counts.end(), 0.0);
  int bins = 0;
  for (double held = 0; bins < kBins && held < wanted;) held += static_cast<double>(counts[bins++]);
  return bins;
}

// The Kullback-Leibler divergence of the first `bins` bins, merged into `levels` codes, from the
// same bins with all that lies beyond counted in the last.
double Divergence(const Histogram& counts, int bins, int levels) {
  const double kept = std::accumulate(counts.begin(), counts.begin() + bins, 0.0);
  const double clipped = std::accumulate(counts.begin() + bins, counts.end(), 0.0);
  const auto clamped = [&](int bin) {
    return static_cast<double>(counts[bin]) + (bin == bins - 1 ? clipped : 0);
  };
  double divergence = 0;
  for (int level = 0; level < levels; ++level) {
    const int begin = level * bins / levels;
    const int end = (level + 1) * bins / levels;
    double mass = 0;
    int occupied = 0;
    for (int bin = begin; bin < end; ++bin) {
      mass += static_cast<double>(counts[bin]);
      occupied += clamped(bin) > 0 ? 1 : 0;
    }
    mass = std::max(mass, 0.5);  // Lets the limit fall in the gap before an outlier.
    for (int bin = begin; bin < end; ++bin) {
      const double share = clamped(bin) / (kept + clipped);
      if (share > 0) divergence += share * std::log(share / (mass / occupied / kept));
    }
  }
  return divergence;
}

int BinsOfLeastDivergence(Histogram counts, int levels) {
  counts[0] = std::min(counts[0], counts[1]);  // A rectifier's zeros have an exact code.
  const int fewest = std::max(levels, BinsHolding(counts, kLeastEntropyShare));
  int best = kBins;
  double least = INFINITY;
  for (int bins = kBins; bins >= fewest; bins -= 8) {
    if (const double divergence = Divergence(counts, bins, levels); divergence < least) {
      least = divergence;
      best = bins;
    }
  }
  return best;
}

void Clip(kernels::Range& range, const Histogram& counts, CalibrationMethod method) {
  const int levels = range.min < 0 && range.max > 0 ? 128 : 256;
  const int bins = method == CalibrationMethod::kPercentile ? BinsHolding(counts, kPercentileShare)
                                                            : BinsOfLeastDivergence(counts, levels);
  const float limit = range.magnitude() * (static_cast<float>(bins) / kBins);
  range.min = std::clamp(range.min, -limit, limit);
  range.max = std::clamp(range.max, -limit, limit);
}

}  // namespace

absl::Status ForEachRunOfFloats(const Tensor& tensor,
                                absl::FunctionRef<void(std::span<const float>)> visit) {
  constexpr int64_t kRunBytes = 64 << 10;
  const Tensor floats = Converted(tensor, DataType::kFloat);
  const Scratch run(kRunBytes);
  for (int64_t offset = 0; offset < floats.byte_size(); offset += kRunBytes) {
    const int64_t bytes = std::min(kRunBytes, floats.byte_size() - offset);
    MILL_RETURN_IF_ERROR(floats.ReadBytes(offset, bytes, run.data()));
    visit({run.data<float>(), bytes / sizeof(float)});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<kernels::Range>> CalibrateRanges(const Model& model,
                                                            const std::vector<const Value*>& values,
                                                            CalibrationMethod method,
                                                            Calibration& calibration,
                                                            Calibration::Observer also) {
  std::vector<kernels::Range> ranges(values.size());
  if (values.empty()) return ranges;
  MILL_RETURN_IF_ERROR(
      calibration.Observe(model, values, [&](int64_t sample, size_t i, const Tensor& it) {
        MILL_RETURN_IF_ERROR(also(sample, i, it));
        return ForEachRunOfFloats(it, [&](std::span<const float> run) {
          ranges[i].Merge(kernels::FindRange(run.data(), run.size()));
        });
      }));
  if (method == CalibrationMethod::kMinMax) return ranges;

  const auto can_be_clipped = [&](size_t i) {
    return !ranges[i].has_non_finite && ranges[i].magnitude() > 0;
  };
  std::vector<Histogram> histograms(values.size(), Histogram(kBins));
  MILL_RETURN_IF_ERROR(calibration.Observe(model, values, [&](int64_t, size_t i, const Tensor& it) {
    if (!can_be_clipped(i)) return absl::OkStatus();
    const double bins_per_unit = kBins / double{ranges[i].magnitude()};
    return ForEachRunOfFloats(it, [&, counts = histograms[i].data()](std::span<const float> run) {
      for (const float value : run) {
        const double bin = std::abs(value) * bins_per_unit;
        ++counts[bin < kBins ? static_cast<int>(bin) : kBins - 1];
      }
    });
  }));
  for (size_t i = 0; i < values.size(); ++i) {
    if (can_be_clipped(i)) Clip(ranges[i], histograms[i], method);
  }
  return ranges;
}

}  // namespace onnxmill::internal
