#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "toolkit/base/resources.h"
#include "toolkit/tensor/tensor.h"

// Matrices as integer codes with scales. A matrix is [K, N], of any IsFloat type and not empty. Its
// columns are cut into blocks of rows, and each block has one scale. Making a tensor reads nothing.
namespace onnxmill::internal {

// value = (code - zero point) * scale.
struct QuantizedMatrix {
  Tensor matrix;
  int64_t block_size = 0;
  Tensor codes;        // int8 or uint8 [K, N], one to a byte.
  Tensor scales;       // float [blocks, N].
  Tensor zero_points;  // uint8 [blocks, N], or none if all are `common_zero_point`.
  int common_zero_point = 0;
};

// Holds the scales of one matrix at a time, from the Prepare of any of its tensors to the Release
// of the last, so that saving codes, scales and zero points, in that order, takes one search.
// Scales beyond a quarter of the memory limit are searched anew for each tensor.
class ScaleCache;
std::shared_ptr<ScaleCache> MakeScaleCache();

// [1, N]: the least positive scales under which each column fits codes from -limit to limit. A
// column that is not finite has an infinite scale.
Tensor ColumnScales(const Tensor& matrix, int limit, std::shared_ptr<ScaleCache> cache);

// int8 codes from -limit to limit, under positive `scales` of [1, N].
QuantizedMatrix QuantizeColumns(const Tensor& matrix, const Tensor& scales, int limit);

struct BlockScheme {
  enum class Codes {
    kSigned,      // Symmetric, in int8.
    kCentred,     // Symmetric, in uint8, around 2^(bits - 1).
    kAsymmetric,  // In uint8, with zero points.
  };

  int bits = 4;
  int64_t block_size = 32;  // At most 256.
  Codes codes = Codes::kSigned;
  // The scales are float32 either way, but with this they lose nothing in bfloat16.
  bool bfloat16_scales = false;

  bool operator==(const BlockScheme&) const = default;
};

// Searches each block's scale for the least squared error. `importance`, if there is one, is
// float [K] within (0, 1], and weights the error of each row.
QuantizedMatrix QuantizeBlocks(const Tensor& matrix, const BlockScheme& scheme,
                               const Tensor& importance, const std::shared_ptr<ScaleCache>& cache);

// float [K, N]: what the codes stand for.
Tensor Dequantized(const QuantizedMatrix& quantized);

// The relative L2 distance from the matrix to what its codes stand for. Reads all of it.
absl::StatusOr<double> QuantizationError(const QuantizedMatrix& quantized, Resources& resources);

}  // namespace onnxmill::internal
