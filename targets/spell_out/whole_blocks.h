#pragma once

#include <cstdint>
#include <string>

#include "toolkit/rewrite/patch.h"

namespace onnxmill::internal {

// A quantized matrix in standard operators, with a row for each channel or entry. The rows are
// padded to whole blocks, since not every runtime takes a shorter last one. A product and a lookup
// of the same matrix share its constants.
struct WholeBlocks {
  std::string name;
  Tensor codes;        // int8 or uint8 [rows, width], one to a byte.
  Tensor scales;       // [rows, blocks], in the type of the result.
  Tensor zero_points;  // Likewise, in the type of the codes. None stands for 0.
  int bits;            // 4 or 8.
  int64_t block_size;

  // input [..., width] times the transpose.
  Ref AddProduct(Patch& patch, Ref input) const;
  // The rows that `indices` name.
  Ref AddLookup(Patch& patch, int64_t opset, Ref indices) const;
};

}  // namespace onnxmill::internal
