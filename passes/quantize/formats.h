#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "passes/quantize/options.h"
#include "passes/quantize/smoothing.h"

// The formats of weights that are quantized in blocks, whatever rounds them and whatever reads
// them.
namespace onnxmill::internal {

struct BlockFormat {
  int bits;
  int64_t block_size;
  bool asymmetric;

  // "4 bits in blocks of 32".
  std::string Name() const;
  // For a product that quantizes its input in the same blocks.
  SmoothingStrength Smoothing() const;
};

// The one that the flags name.
BlockFormat UsualFormat(const QuantizeOptions& options);
// Those among which --max-size or --max-error may choose, the usual one included.
std::vector<BlockFormat> AllowedFormats(const QuantizeOptions& options);

}  // namespace onnxmill::internal
