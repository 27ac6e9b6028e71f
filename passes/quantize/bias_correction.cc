#include "passes/quantize/bias_correction.h"

#include <algorithm>
#include <numeric>

#include "passes/quantize/activations.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/tensor/tiles.h"

namespace onnxmill::internal {

absl::Status ChannelMeans::Add(const Tensor& activation) {
  if (activation.rank() < 2 || activation.element_count() == 0) return absl::OkStatus();
  const int64_t channels = activation.dims()[1];
  if (count_ == 0) sums_.resize(channels);
  channels_differ_ |= channels != std::ssize(sums_);
  if (channels_differ_) return absl::OkStatus();
  count_ += activation.element_count() / channels;
  const int64_t plane = ElementCount(std::span(activation.dims()).subspan(2));
  int64_t position = 0;
  return ForEachRunOfFloats(activation, [&](std::span<const float> run) {
    while (!run.empty()) {
      const int64_t count = std::min<int64_t>(plane - position % plane, std::ssize(run));
      sums_[position / plane % channels] += std::accumulate(run.begin(), run.begin() + count, 0.0);
      run = run.subspan(count);
      position += count;
    }
  });
}

std::vector<double> ChannelMeans::Get() const {
  std::vector<double> means = channels_differ_ ? std::vector<double>() : sums_;
  for (double& mean : means) mean /= static_cast<double>(count_);
  return means;
}

absl::Status CorrectBias(const Weight& weight, const WeightUse& use,
                         const std::vector<double>& input_means, std::vector<double>& bias) {
  const Node& node = *use.node;
  if (!node.IsAnyOf({"Conv", "Gemm"}) || node.Int("transA", 0) || use.crosswise) {
    return absl::OkStatus();
  }
  // From opset 29 on, the channels of a Gemm's input need not be its second axis.
  if (node.Is("Gemm") && node.graph().model().opset() >= since::kBatchedGemm)
    return absl::OkStatus();
  // A filter's matrix has a row for each tap of each input channel of a group.
  const QuantizedMatrix& quantized = weight.quantized;
  const int64_t groups = node.Int("group", 1);
  const int64_t taps = ElementCount(std::span(weight.tensor.dims()).subspan(2));
  const int64_t inputs = quantized.matrix.dims()[0] / taps;
  const int64_t outputs = quantized.matrix.dims()[1];
  if (inputs * groups != std::ssize(input_means) || outputs != std::ssize(bias)) {
    return absl::OkStatus();
  }
  std::vector<float> scales(outputs);
  MILL_RETURN_IF_ERROR(quantized.scales.ReadBytes(0, quantized.scales.byte_size(), scales.data()));

  // Of a fixed size, so that the order of the sums does not follow the memory limit.
  const Tiles tiles(quantized.matrix, 256 << 10);
  for (int64_t index = 0; index < tiles.size(); ++index) {
    const Box box = tiles[index];
    const Scratch values(PackedBytes(DataType::kFloat, box.element_count()));
    const Scratch codes(box.element_count());
    MILL_RETURN_IF_ERROR(quantized.matrix.ReadBox(box, values.data()));
    MILL_RETURN_IF_ERROR(quantized.codes.ReadBox(box, codes.data()));
    for (int64_t column = 0; column < box.extent[1]; ++column) {
      const int64_t output = box.start[1] + column;
      const double* means = &input_means[output * groups / outputs * inputs];
      for (int64_t row = 0; row < box.extent[0]; ++row) {
        const int64_t i = row * box.extent[1] + column;
        const double lost =
            values.data<float>()[i] - codes.data<int8_t>()[i] * double{scales[output]};
        bias[output] += lost * means[(box.start[0] + row) / taps];
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
