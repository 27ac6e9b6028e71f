#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/weights.h"

namespace onnxmill::internal {

struct SmoothingStrength {
  // As a multiple of the median channel. Less does not repay the extra Mul.
  double least_outlier;
  // At 1 the weights would take on all the unevenness, though its size is only an estimate.
  double share_moved;
  // Of the unevenness of the weight's own rows, the share that goes the other way.
  double share_moved_back = 0;
};
inline constexpr SmoothingStrength kForChannels = {2, 0.75};

// Channels of an input share a scale, so a few large ones leave the others only a few codes. Where
// a normalization shows which are large, this sets `weight.smoothing` to even them out.
void Smooth(Weight& weight, SmoothingStrength strength);

// For each row of a weight's Matrix(), its size and that of its input channel, as multiples of the
// median ones.
struct ChannelSizes {
  std::vector<double> of_inputs;
  std::vector<double> of_rows;
};
// Reads a few hundred of the weight's columns.
absl::StatusOr<ChannelSizes> MeasureSizes(const Weight& weight, std::vector<double> of_inputs);

// The same as Smooth from measured sizes, for a weight in blocks. It is also the channel scaling of
// AWQ: a row that grows has less error for its size, which pays where its input is large. Does
// nothing where the gain would not repay the extra Mul.
void SmoothBlocks(Weight& weight, const ChannelSizes& sizes, SmoothingStrength strength);

}  // namespace onnxmill::internal
