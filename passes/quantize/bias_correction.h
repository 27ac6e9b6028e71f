#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "passes/quantize/weights.h"

// Rounding a weight shifts each output channel by the rounding errors times the means of the
// inputs, which are far from zero after a rectifier. The bias can take that shift back for free.
namespace onnxmill::internal {

// The mean of each channel (axis 1) of an activation, over the samples.
class ChannelMeans {
 public:
  absl::Status Add(const Tensor& activation);
  // Empty if the samples had no channels in common.
  std::vector<double> Get() const;

 private:
  std::vector<double> sums_;
  int64_t count_ = 0;
  bool channels_differ_ = false;
};

// Corrects the bias of a Conv or a Gemm whose input has these means; leaves that of other uses.
absl::Status CorrectBias(const Weight& weight, const WeightUse& use,
                         const std::vector<double>& input_means, std::vector<double>& bias);

}  // namespace onnxmill::internal
