#include "passes/quantize/int8_weight.h"

#include <algorithm>

#include "passes/quantize/lowering.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;

// Such values stand for infinity, and a code times its scale could round up to it.
constexpr float kLargestMagnitude = 1e37f;

int CodeLimit(const Weight& weight, Int8Range range) {
  return range == Int8Range::kFull || weight.IsOnlyLookedUp() ? 127 : 64;
}

// A matrix whose columns each lie within one channel. A ConvTranspose's channel has several.
Tensor ChannelMatrix(const Weight& weight) {
  const int64_t rows = weight.tensor.dims()[0];
  Tensor flat = weight.tensor.Reshaped({rows, weight.tensor.element_count() / rows});
  const bool is_turned = weight.channel_axis != 1;
  if (const Tensor& factors = weight.smoothing.of_rows) {
    flat = Scaled(Converted(flat, DataType::kFloat),
                  is_turned ? factors.Reshaped({1, factors.dims()[0]}) : factors);
  }
  return is_turned ? Transposed(flat, {1, 0}) : flat;
}

int64_t ScaleCount(const Weight& weight) {
  return weight.HasCrosswiseUse() ? 1 : weight.tensor.dims()[weight.channel_axis];
}

}  // namespace

absl::Status FindChannelScales(const std::vector<Weight*>& weights, Int8Range range,
                               Resources& resources) {
  const auto cache = MakeScaleCache();
  // Scales that are kept from here spare the saver a read. The rest are found again.
  int64_t room = resources.max_memory() / 8;
  for (Weight* weight : weights) {
    const Tensor matrix = ChannelMatrix(*weight);
    const int limit = CodeLimit(*weight, range);
    Tensor scales = ColumnScales(matrix, limit, cache);
    if (scales.byte_size() <= room) {
      room -= scales.byte_size();
      MILL_RETURN_IF_ERROR(scales.Prepare(resources));
      MILL_ASSIGN_OR_RETURN(std::string bytes, scales.ReadAll());
      scales.Release();
      scales = Tensor::FromBytes(scales.type(), scales.dims(), std::move(bytes));
    }
    MILL_ASSIGN_OR_RETURN(const kernels::Range extremes, ValueRange(scales, resources));
    if (extremes.has_non_finite || extremes.max > kLargestMagnitude / static_cast<float>(limit)) {
      weight->refusal = "it holds values that are not finite, or nearly so";
      continue;
    }
    weight->format = "int8";
    weight->quantized = QuantizeColumns(matrix, scales, limit);
    if (ScaleCount(*weight) == scales.element_count()) continue;
    MILL_ASSIGN_OR_RETURN(const std::vector<float> of_channels, ChannelScales(*weight));
    SetChannelScales(*weight, of_channels, range);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> ChannelScales(const Weight& weight) {
  const Tensor& stored = weight.quantized.scales;
  std::vector<float> of_columns(stored.element_count());
  MILL_RETURN_IF_ERROR(stored.ReadBytes(0, stored.byte_size(), of_columns.data()));
  std::vector<float> scales(ScaleCount(weight));
  const size_t columns_each = of_columns.size() / scales.size();
  for (size_t i = 0; i < of_columns.size(); ++i) {
    scales[i / columns_each] = std::max(scales[i / columns_each], of_columns[i]);
  }
  return scales;
}

void SetChannelScales(Weight& weight, const std::vector<float>& scales, Int8Range range) {
  const Tensor matrix = ChannelMatrix(weight);
  std::vector<double> of_columns(matrix.dims()[1]);
  const size_t columns_each = of_columns.size() / scales.size();
  for (size_t i = 0; i < of_columns.size(); ++i) of_columns[i] = scales[i / columns_each];
  weight.quantized =
      QuantizeColumns(matrix, MakeTensor(DataType::kFloat, {1, matrix.dims()[1]}, of_columns),
                      CodeLimit(weight, range));
}

Ref AddCodes(Patch& patch, const Weight& weight, const WeightUse& use) {
  const std::string name = weight.name + "_quantized";
  const Tensor& codes = weight.quantized.codes;
  if (use.kind == Kind::kConvolution) {
    const Tensor flat = weight.channel_axis == 1 ? codes : Transposed(codes, {1, 0});
    return patch.Constant(flat.Reshaped(weight.tensor.dims()), name);
  }
  const bool stored_turned = weight.Has(Kind::kLookup);
  const bool wanted_turned = (use.kind == Kind::kLookup) != use.crosswise;
  const Ref stored = patch.Constant(stored_turned ? Transposed(codes, {1, 0}) : codes, name);
  return AddTransposeIf(stored_turned != wanted_turned, patch, stored);
}

Tensor ScalesOperand(const Weight& weight) {
  const Tensor& scales = weight.quantized.scales;
  const int64_t count = ScaleCount(weight);
  const Tensor firsts = Sliced(scales.Reshaped({count, scales.element_count() / count}), 1, 0, 1);
  return firsts.Reshaped(weight.HasCrosswiseUse() ? Dims{} : Dims{count});
}

Ref AddScales(Patch& patch, const Weight& weight) {
  return patch.Constant(ScalesOperand(weight), weight.name + "_scale");
}

}  // namespace onnxmill::internal
