#include "passes/quantize/input_statistics.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <numeric>
#include <span>

#include "passes/quantize/median.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kTokensAtOnce = 512;
constexpr int64_t kChannelsPerTask = 192;

absl::Status ReadTokens(const Tensor& tensor, const Box& box, float* out) {
  const int64_t width = tensor.dims().back();
  const Tensor rows = tensor.Reshaped({tensor.element_count() / width, width});
  MILL_RETURN_IF_ERROR(Converted(rows, DataType::kFloat).ReadBox(box, out));
  std::replace_if(out, out + box.element_count(), [](float it) { return !std::isfinite(it); }, 0);
  return absl::OkStatus();
}

// Transformers for sound and pictures give a few tokens huge values, and a small error may move
// those to other tokens. No weight can undo that, and one that was fitted to try would be ruined.
// So no token's drift counts as longer than the median one's.
void LimitDrifts(const FloatMatrix& drifts, int64_t tokens) {
  const auto drift = [&](int64_t token) { return std::span(drifts.row(token), drifts.columns()); };
  std::vector<double> lengths(tokens);
  for (int64_t i = 0; i < tokens; ++i) {
    const std::span<const float> it = drift(i);
    lengths[i] = std::sqrt(std::transform_reduce(it.begin(), it.end(), it.begin(), 0.0));
  }
  const double limit = Median(lengths);
  for (int64_t i = 0; i < tokens; ++i) {
    if (lengths[i] <= limit) continue;
    for (float& it : drift(i)) it *= static_cast<float>(limit / lengths[i]);
  }
}

absl::Status AddTokens(const FloatMatrix& x, const FloatMatrix& drifts, int64_t tokens,
                       InputStatistics& sums, Resources& resources) {
  const int64_t channels = x.columns();
  const int64_t bands = DivideUp(channels, kChannelsPerTask);
  sums.tokens += tokens;
  if (drifts.rows() > 0) LimitDrifts(drifts, tokens);
  // The largest tasks come first.
  return resources.ParallelFor(drifts.rows() > 0 ? 2 * bands : bands, [&](int64_t task) {
    const bool is_drift = drifts.rows() > 0 && task < bands;
    const int64_t first = (bands - 1 - task % bands) * kChannelsPerTask;
    const int64_t height = std::min(kChannelsPerTask, channels - first);
    const int64_t width = is_drift ? channels : first + height;
    kernels::BestAlgebra().add_transposed_product(
        (is_drift ? drifts : x).Part(0, tokens, first, height), x.Part(0, tokens, 0, width),
        (is_drift ? sums.drift : sums.gram).Part(first, height, 0, width));
    return absl::OkStatus();
  });
}

}  // namespace

FloatMatrix::FloatMatrix(int64_t rows, int64_t columns) : rows_(rows), columns_(columns) {
  const int64_t bytes = PackedBytes(DataType::kFloat, rows * columns);
  data_.reset(
      static_cast<float*>(std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment)));
  if (!data_) throw std::bad_alloc();
  std::fill_n(data_.get(), rows * columns, 0);
}

absl::StatusOr<InputStatistics> MeasureInputs(const std::vector<Tensor>& inputs,
                                              const std::vector<Tensor>& in_float, int64_t first,
                                              int64_t count, Resources& resources) {
  const bool has_drift = !in_float.empty();
  InputStatistics sums{.gram = FloatMatrix(count, count),
                       .drift = FloatMatrix(has_drift ? count : 0, count)};
  const FloatMatrix x(kTokensAtOnce, count), drifts(has_drift ? kTokensAtOnce : 0, count);
  int64_t filled = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t tokens = inputs[i].element_count() / inputs[i].dims().back();
    for (int64_t done = 0; done < tokens;) {
      const Box box{{done, first}, {std::min(tokens - done, kTokensAtOnce - filled), count}};
      MILL_RETURN_IF_ERROR(resources.ParallelFor(has_drift ? 2 : 1, [&](int64_t side) {
        if (side == 0) return ReadTokens(inputs[i], box, x.row(filled));
        const bool is_twin = in_float[i].dims() == inputs[i].dims();
        return ReadTokens(is_twin ? in_float[i] : inputs[i], box, drifts.row(filled));
      }));
      if (has_drift) {
        float* drift = drifts.row(filled);
        std::transform(drift, drift + box.element_count(), x.row(filled), drift, std::minus());
      }
      done += box.extent[0];
      filled += box.extent[0];
      if (filled == kTokensAtOnce)
        MILL_RETURN_IF_ERROR(AddTokens(x, drifts, std::exchange(filled, 0), sums, resources));
    }
  }
  if (filled > 0) MILL_RETURN_IF_ERROR(AddTokens(x, drifts, filled, sums, resources));
  return sums;
}

}  // namespace onnxmill::internal
