#pragma once

#include <memory>

#include "toolkit/tensor/quantized.h"

// For the quantizing recipes alone.
namespace onnxmill::internal {

struct BlockScales {
  Tensor scales;
  Tensor zero_points;  // Only for kAsymmetric.
};

BlockScales SearchBlockScales(const Tensor& matrix, const BlockScheme& scheme,
                              const Tensor& importance, const std::shared_ptr<ScaleCache>& cache);

}  // namespace onnxmill::internal
